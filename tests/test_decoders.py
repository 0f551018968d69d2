"""Codecs that crash or hang, installed in every decoder process through `sitecustomize`."""

import json
import os
from pathlib import Path

import pytest
from PIL import Image
from support import run_python_code, write_solid_picture

FAULTY_CODEC = """
import ctypes, os, re
from PIL import BmpImagePlugin, PngImagePlugin

def load(self, original_load=PngImagePlugin.PngImageFile.load):
    if self.width in (13, 14) or (self.width == 15 and os.path.exists(os.environ["FAILURE_LOG"])):
        with open(os.environ["FAILURE_LOG"], "a") as log:
            log.write("x")
        if self.width == 14:
            re.match("(a|aa)+b", "a" * 200)  # hangs without releasing the GIL
        else:
            ctypes.string_at(0)  # segmentation fault
    return original_load(self)

PngImagePlugin.PngImageFile.load = load
BmpImagePlugin.BmpImageFile.load = lambda self: ctypes.string_at(0)
"""
INDEX_SCRIPT = """
import json, sys
from support import open_fake_library
report = open_fake_library(sys.argv[1]).index(sys.argv[2])
print(json.dumps([report.added + report.unchanged, [file.reason for file in report.skipped]]))
"""
INTERRUPT_SCRIPT = """
import os, signal, sys, threading, time, psutil
from support import open_fake_library

def send_interrupt():
    while not os.path.exists(os.environ["FAILURE_LOG"]):
        time.sleep(0.01)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=send_interrupt).start()
try:
    open_fake_library(sys.argv[1]).index(sys.argv[2])
except KeyboardInterrupt:
    print(len(open_fake_library(sys.argv[1]).status().skipped))
"""
DECODE_SCRIPT = """
import sys
from semblant import Library, PictureError
try:
    getattr(Library(), sys.argv[2])(open(sys.argv[1], "rb").read())
except PictureError as error:
    print(error)
"""


@pytest.fixture
def run_with_faulty_codec(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(FAULTY_CODEC)

    def run_script(code, *arguments, timeout_seconds="1"):
        variables = {"PYTHONPATH": str(tmp_path), "FAILURE_LOG": str(tmp_path / "failure.log")}
        environment = os.environ | variables | {"SEMBLANT_DECODER_SECONDS": timeout_seconds}
        return run_python_code(
            code, *arguments, env=environment, cwd=Path(__file__).parent, timeout=120
        )

    return run_script


@pytest.mark.parametrize(("width", "reason"), [(13, "crashed"), (14, "hung")])
def test_codec_failure_skips_only_its_file_and_is_not_retried(
    run_with_faulty_codec, tmp_path, photos, width, reason
):
    write_solid_picture(photos / "black.png", size=(width, 16))
    for _ in range(2):
        picture_count, (skipped,) = json.loads(
            run_with_faulty_codec(INDEX_SCRIPT, tmp_path / "library", photos)
        )
        assert picture_count == 3
        assert reason in skipped
        assert (tmp_path / "failure.log").read_text() == "xx"


@pytest.mark.skipif(os.name != "posix", reason="signals a thread")
def test_interrupt_does_not_wait_for_a_hung_codec_or_skip_the_file(
    run_with_faulty_codec, tmp_path, photos
):
    write_solid_picture(photos / "black.png", size=(14, 16))
    assert (
        run_with_faulty_codec(
            INTERRUPT_SCRIPT, tmp_path / "library", photos, timeout_seconds="1000"
        )
        == "0\n"
    )


def test_preview_reports_a_codec_crash(run_with_faulty_codec, tmp_path):
    assert "crashed" in run_with_faulty_codec(
        DECODE_SCRIPT, write_solid_picture(tmp_path / "black.png", size=(13, 16)), "preview"
    )


def test_describe_reports_a_codec_crash_in_an_uncommon_format(run_with_faulty_codec, tmp_path):
    Image.new("RGB", (16, 16)).save(tmp_path / "black.bmp")
    assert "crashed" in run_with_faulty_codec(DECODE_SCRIPT, tmp_path / "black.bmp", "describe")


def test_crash_in_the_detection_pass_is_not_retried(run_with_faulty_codec, tmp_path, lib, photos):
    write_solid_picture(photos / "black.png", size=(15, 16))
    lib.index(photos, objects=False)
    (tmp_path / "failure.log").touch()
    for _ in range(2):
        run_with_faulty_codec(INDEX_SCRIPT, lib.path, photos)
        assert (tmp_path / "failure.log").read_text() == "xx"
    (skipped,) = lib.status().skipped
    assert skipped.path.name == "black.png"
    assert "crashed" in skipped.reason
