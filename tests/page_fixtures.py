"""A served library of the pictures in a test module's `picture_directory` fixture."""

import pytest
from support import open_fake_library


@pytest.fixture(scope="module")
def page_library(tmp_path_factory, picture_directory):
    """Return a library that the module's tests share, so each must change other files."""
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(picture_directory, objects=False, text=False)
    return library


@pytest.fixture(scope="module")
def base_url(page_library):
    from serving import create_app_with_fake_models, serve_in_thread  # FastAPI loads slowly

    with serve_in_thread(create_app_with_fake_models(page_library.path)) as url:
        yield f"{url}/"
