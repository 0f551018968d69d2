"""The modules that a search and a rescan import, which determine most of their start-up time."""

import re
import subprocess
import sys

import pytest

REQUIRED_PACKAGES = {"semblant", "click", "numpy", "platformdirs"}


def list_imported_modules(*arguments):
    """Run Python with `arguments`. Unlike `-X importtime`, `-v` also logs `import_module` calls."""
    command = [sys.executable, "-v", *map(str, arguments)]
    log = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stderr
    return set(re.findall(r"^import '([\w.]+)'", log, re.MULTILINE))


@pytest.mark.parametrize(
    ("arguments", "optional_packages", "max_own_module_count"),
    [
        (["a cat"], {"onnxruntime", "sentencepiece"}, 151),
        (["--where", "cat"], set(), 146),
        (["--like", "rocket.jpg"], {"PIL", "pillow_heif", "_pillow_heif", "sentencepiece"}, 159),
    ],
    ids=["words", "condition", "indexed example"],
)
def test_cold_search_imports_few_modules(
    real, samples, monkeypatch, arguments, optional_packages, max_own_module_count
):
    monkeypatch.chdir(samples)

    modules = list_imported_modules("-m", "semblant", "search", *arguments, "--library", real.path)

    modules -= list_imported_modules("-c", "pass")
    packages = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names
    assert packages >= REQUIRED_PACKAGES
    assert packages <= REQUIRED_PACKAGES | optional_packages
    assert sum(name.startswith("semblant.") for name in modules) <= max_own_module_count


def test_unchanged_rescan_imports_no_decoder(real):
    modules = list_imported_modules("-m", "semblant", "index", "--library", real.path)

    assert "semblant.ingest.scan" in modules
    assert modules.isdisjoint({"PIL.Image", "av", "cv2", "onnxruntime"})


def test_sparql_on_a_current_store_imports_no_writer(real):
    real.sparql("ASK {}")

    modules = list_imported_modules("-m", "semblant", "sparql", "ASK {}", "--library", real.path)

    assert "semblant.rdf.snapshot_source" in modules
    assert modules.isdisjoint({"numpy", "rocksdict", "semblant.rdf.snapshot_writer"})


def test_the_sparql_worker_imports_no_library_module():
    modules = list_imported_modules("-c", "import semblant.rdf.sparql_worker")

    assert "pyoxigraph" in modules
    assert modules.isdisjoint({"numpy", "semblant.library", "sqlite3"})
