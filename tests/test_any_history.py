"""Stateful test: after any sequence of file operations, a scan matches a reference model."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from cameras import CAPTURE_TIME, encode_camera_jpeg, encode_dng
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from PIL import Image
from support import ColourEncoder, open_fake_library

COLOURS = "red", "lime", "blue", "yellow"
BYTES_BY_CONTENT = {
    c: encode_camera_jpeg(Image.new("RGB", (16, 16), c), CAPTURE_TIME if c == "red" else None)
    for c in COLOURS
}
BYTES_BY_CONTENT |= {"raw": encode_dng(Image.new("RGB", (64, 48), "cyan")), "junk": b"no picture"}
RELATIVE_PATHS = st.sampled_from(
    ["a.jpg", "a.dng", "b.jpg", "x/a.jpg", "x/a.dng", "x/y/c.jpg", "z/d.jpg"]
)
FILE_INDICES = st.integers(0, 99)

requires_mounted_drive = precondition(
    lambda self: self.directory.exists() and not self.unmounted_path
)
requires_files = precondition(lambda self: self.files and not self.unmounted_path)


class DirectoryStateMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.temporary_directory = Path(tempfile.mkdtemp()).resolve()
        self.encoder = ColourEncoder()
        self.lib = open_fake_library(self.temporary_directory / "library", encoder=self.encoder)
        self.directory = self.temporary_directory / "drive"
        self.unmounted_path = None
        self.files = {}
        self.expected = {}
        self.encoded_contents = set()

    def teardown(self):
        shutil.rmtree(self.temporary_directory)

    def prepare_path(self, name):
        (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
        return self.directory / name

    def select_file(self, file_index):
        return sorted(self.files)[file_index % len(self.files)]

    @initialize()
    def create_initial_file(self):
        self.write_file("kept.jpg", "yellow")
        del self.files["kept.jpg"]  # an empty directory would count as offline
        self.scan_directory()

    @requires_mounted_drive
    @rule(name=RELATIVE_PATHS, content=st.sampled_from(list(BYTES_BY_CONTENT)))
    def write_file(self, name, content):
        """Write the file with a constant modification time, so that an edit preserves it."""
        path = self.prepare_path(name)
        if name.endswith("dng"):
            content = "raw"
        path.write_bytes(BYTES_BY_CONTENT[content])
        os.utime(path, (1e9, 1e9))
        self.files[name] = content

    @requires_files
    @rule(file_index=FILE_INDICES, name=RELATIVE_PATHS, is_copy=st.booleans())
    def move_or_copy(self, file_index, name, is_copy):
        source_name = self.select_file(file_index)
        if source_name != name and source_name[-3:] == name[-3:]:
            transfer_file = shutil.copy2 if is_copy else os.replace
            transfer_file(self.directory / source_name, self.prepare_path(name))
            self.files[name] = self.files[source_name] if is_copy else self.files.pop(source_name)

    @requires_files
    @rule(file_index=FILE_INDICES, delete_directory=st.booleans())
    def delete_path(self, file_index, delete_directory):
        name = self.select_file(file_index)
        if delete_directory and "/" in name:
            shutil.rmtree(self.directory / name[0])
            self.files = {n: c for n, c in self.files.items() if not n.startswith(name[:2])}
        else:
            (self.directory / name).unlink()
            del self.files[name]

    @requires_mounted_drive
    @rule(keeps_mount_point=st.booleans())
    def unmount_drive(self, keeps_mount_point):
        self.unmounted_path = self.directory.rename(self.temporary_directory / "away")
        if keeps_mount_point:
            self.directory.mkdir()

    @precondition(lambda self: self.unmounted_path)
    @rule()
    def mount_drive(self):
        shutil.rmtree(self.directory, ignore_errors=True)
        self.unmounted_path.rename(self.directory)
        self.unmounted_path = None

    @rule()
    def scan_directory(self):
        report = self.lib.index(self.directory, objects=False)
        assert report.offline == ([self.directory] if self.unmounted_path else [])
        assert self.lib.check().ok
        self.is_offline = bool(self.unmounted_path)
        if not self.unmounted_path:
            files = self.files | {"kept.jpg": "yellow"}
            companion_names = {
                n[:-3] + "dng" for n, c in files.items() if c in ("red", "raw") and "jpg" in n
            }
            self.expected = {
                n: c for n, c in files.items() if c != "junk" and n not in companion_names
            }
            self.encoded_contents |= set(self.expected.values())
            assert len(report.skipped) == list(files.values()).count("junk")
            assert report.companions == len(companion_names & files.keys())

    @invariant()
    def assert_library_matches_last_scan(self):
        actual = {}
        for hit in self.lib.search(sort="date", limit=None):
            (content,) = (
                c for c, data in BYTES_BY_CONTENT.items() if compute_digest(data) == hit.digest
            )
            actual |= {str(p.relative_to(self.directory)): content for p in (hit.path, *hit.copies)}
            assert hit.offline == self.is_offline
            assert content == "raw" or self.lib.search(content)[0].id == hit.id
        assert actual == self.expected
        assert len(self.encoder.encoded_images) == len(self.encoded_contents)


def compute_digest(data):
    return hashlib.sha256(data).hexdigest()


TestDirectoryStateMachine = DirectoryStateMachine.TestCase
TestDirectoryStateMachine.settings = settings(
    max_examples=20, stateful_step_count=30, derandomize=True, deadline=None, database=None
)
