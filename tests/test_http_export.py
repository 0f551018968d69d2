"""The temporary file of `/api/export`."""

import tempfile

import httpx
import pytest
from serving import create_app_with_fake_models, serve_in_thread
from support import wait_until


@pytest.mark.parametrize(("base_iri", "status_code"), [("urn:a:", 200), ("not an IRI", 400)])
def test_the_temporary_file_is_closed(lib, photos, monkeypatch, base_iri, status_code):
    lib.index(photos)
    files = []

    class RecordedFile(tempfile.SpooledTemporaryFile):
        def __init__(self, max_size):
            super().__init__(max_size)
            files.append(self)

    monkeypatch.setattr("tempfile.SpooledTemporaryFile", RecordedFile)
    with serve_in_thread(create_app_with_fake_models(lib.path)) as address:
        parameters = {"format": "turtle", "base_iri": base_iri}
        response = httpx.get(f"{address}/api/export", params=parameters, trust_env=False)

        assert response.status_code == status_code
        (file,) = files
        wait_until(lambda: file.closed, seconds=10)
