"""The reasons that a decoder process and its limits give for a failure."""

import os

import pytest
from support import run_python_code, write_solid_picture

from semblant import InputError
from semblant.media.limits import get_limits

RAISE_IN_DECODER = """
import semblant.media.decode

def raise_error(*arguments, **options):
    raise RuntimeError

semblant.media.decode.decode_stream = raise_error
"""
DECODE_IN_CHILD_PROCESS = """
import pathlib, sys
from semblant import PictureError
from semblant.media.decoder_pool import decode_safely
try:
    decode_safely(pathlib.Path(sys.argv[1]), 16, force_child_process=True)
except PictureError as error:
    print(error)
"""


def test_uncaught_exception_in_a_decoder_is_reported_as_a_crash(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(RAISE_IN_DECODER)
    picture = write_solid_picture(tmp_path / "black.png")
    search_path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": search_path}
    assert "crashed" in run_python_code(DECODE_IN_CHILD_PROCESS, picture, env=environment)


def test_error_for_an_excessive_limit_names_the_maximum(monkeypatch):
    monkeypatch.setenv("SEMBLANT_DECODER_SECONDS", "2000000")
    with pytest.raises(InputError, match="below 1000000"):
        get_limits()
