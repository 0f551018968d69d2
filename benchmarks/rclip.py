"""Run rclip, another command-line picture search, as a baseline."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.harness import Measurement, Setup, measure_command
from benchmarks.rclip_models import write_rclip_models


class RclipRunner:
    """Run one rclip `program` with a new `data_directory`, linked to the given models."""

    def __init__(self, program: Path, model_directory: Path, data_directory: Path) -> None:
        self._program = program
        self._data_directory = data_directory
        shutil.copytree(model_directory, data_directory, copy_function=os.link)
        self.name = subprocess.check_output([program, "--version"], text=True).strip()

    def measure_indexing(self, directory: Path) -> Measurement:
        """Index `directory` into a new database. rclip cannot do so without answering a query."""
        for database_path in self._data_directory.glob("db.sqlite3*"):
            database_path.unlink()
        return self._measure_command(directory, "a dog")

    def create_synthetic_index(self, directory: Path, picture_count: int) -> None:
        """Fill a new database with random vectors, for nonexistent files in `directory`."""
        directory.mkdir(exist_ok=True)
        self.measure_indexing(directory)
        rng = np.random.default_rng(0)
        rows = (
            (
                f"{directory}/{index // 1000}/IMG_{index:07}.jpg",
                index,
                rng.standard_normal(512, "f4").tobytes(),
            )
            for index in range(picture_count)
        )
        with closing(sqlite3.connect(self._data_directory / "db.sqlite3")) as db, db:
            query = "INSERT INTO images (filepath, modified_at, size, vector) VALUES (?, ?, 1, ?)"
            db.executemany(query, rows)

    def measure_search(self, directory: Path, query: str | Path) -> Measurement:
        """Search `directory` for a text or an example file, without rescanning it."""
        return self._measure_command(directory, "--no-indexing", "--top", "20", query)

    def _measure_command(self, directory: Path, *arguments: str | Path) -> Measurement:
        return measure_command(
            [self._program, *arguments], directory, RCLIP_DATADIR=str(self._data_directory)
        )


def create_rclip_runners(setup: Setup) -> list[RclipRunner]:
    """Return a runner for each `--rclip` program, writing their models on the first call."""
    model_directory = setup.scratch / "rclip"
    if setup.rclip_programs and not model_directory.exists():
        write_rclip_models(model_directory)
    runners = []
    for program in setup.rclip_programs:
        data_directory = Path(tempfile.mkdtemp(dir=setup.scratch), "home")
        runners.append(RclipRunner(program.absolute(), model_directory, data_directory))
    return runners
