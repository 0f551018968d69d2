"""The benchmarks, the calibration and the scripts import only names that exist."""

import importlib
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("package", ["benchmarks", "calibration", "scripts"])
def test_every_module_can_be_imported(package):
    module_paths = sorted((REPOSITORY_ROOT / package).glob("*.py"))
    assert module_paths
    for path in module_paths:
        importlib.import_module(package if path.stem == "__init__" else f"{package}.{path.stem}")
