"""The server's indexer follows every known directory, and recovers from a busy library."""

import httpx
import pytest
from serving import create_app_with_fake_models, serve_in_thread
from support import wait_until, write_solid_picture

from semblant.errors import InputError
from semblant.storage.database import open_writer


def get_status(address):
    return httpx.get(f"{address}/api/status", trust_env=False).json()


def test_server_starts_with_a_known_directory_offline(lib, photos, tmp_path):
    lib.index(photos, objects=False)
    photos.rename(tmp_path / "unplugged")

    with serve_in_thread(create_app_with_fake_models(lib.path, [photos], watch=True)) as address:
        wait_until(lambda: get_status(address)["indexing"]["report"])
        status = get_status(address)["status"]

    assert status["pictures"] == 3
    assert [root["offline"] for root in status["folders"]] == [True]
    with pytest.raises(InputError, match="is not a folder"):
        create_app_with_fake_models(lib.path, [tmp_path / "mistyped"])


def test_other_directories_and_prepared_methods_stay_up_to_date(lib, photos, tmp_path):
    lib.index(photos, method="ic-tree")
    new_directory = write_solid_picture(tmp_path / "new/white.png").parent
    app = create_app_with_fake_models(lib.path, [new_directory], watch=True)

    with serve_in_thread(app) as address:
        wait_until(lambda: get_status(address)["indexing"]["report"])
        write_solid_picture(photos / "yellow.png")
        wait_until(lambda: get_status(address)["status"]["pictures"] == 5)
        wait_until(lambda: not get_status(address)["indexing"]["running"])

    hits = lib.search(like=photos / "red.png", method="ic-tree", exact=True, cutoff=False)
    assert {"white.png", "yellow.png"} <= {hit.path.name for hit in hits}


def test_busy_error_is_cleared_after_the_other_writer_finishes(lib, photos, monkeypatch):
    monkeypatch.setattr("semblant.web.indexer._RETRY_SECONDS", 0.1)
    lib.index(photos, objects=False)

    with serve_in_thread(create_app_with_fake_models(lib.path)) as address:
        with open_writer(lib.path):
            httpx.post(f"{address}/api/index", trust_env=False)
            wait_until(lambda: get_status(address)["indexing"]["error"])
        wait_until(lambda: get_status(address)["indexing"]["report"])

        assert get_status(address)["indexing"]["error"] is None
