import os
import subprocess
import sys
from random import Random

import fuzzing
import pytest
from fuzzing import FUZZ_TARGETS, mutate_bytes, suppress_semblant_errors


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("name", FUZZ_TARGETS)
def test_seeds_parse_and_mutations_raise_only_semblant_errors(name, tmp_path):
    target = FUZZ_TARGETS[name](tmp_path)
    rng = Random(0)
    for seed in target.seeds:
        assert target.run(seed), seed
    for _ in range(200):
        data = rng.choice(target.seeds)
        for _ in range(rng.randint(1, 3)):
            data = mutate_bytes(data, rng)
        with suppress_semblant_errors():
            target.run(data)


@pytest.mark.slow
@pytest.mark.parametrize("name", FUZZ_TARGETS)
def test_guided_fuzzing_raises_only_semblant_errors(name, tmp_path):
    pytest.importorskip("atheris")
    seconds = os.environ.get("SEMBLANT_FUZZ_SECONDS", "600")
    command = [sys.executable, fuzzing.__file__, name, seconds, tmp_path]
    process = subprocess.run(command, capture_output=True, text=True, errors="replace")
    crash_reports = sorted((tmp_path / "findings").glob("*.txt"))
    assert not crash_reports, "\n".join(f"{path}\n{path.read_text()}" for path in crash_reports)
    assert process.returncode == 0, process.stderr[-3000:]
