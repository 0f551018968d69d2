import gc
import shutil

import pytest
from browsing import browser, visit  # noqa: F401
from fake_faces import fake_faces  # noqa: F401
from page_fixtures import base_url, page_library  # noqa: F401
from support import ColourEncoder, PatchDetector, write_solid_picture
from user_data import pets  # noqa: F401

from semblant import Library
from semblant.media.samples import list_sample_photographs


def pytest_collection_finish():
    """Exclude the imported modules and the collected tests from garbage collections."""
    gc.freeze()


@pytest.fixture(autouse=True)
def no_default_library(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMBLANT_LIBRARY", str(tmp_path / "default-library"))


@pytest.fixture
def encoder():
    return ColourEncoder()


@pytest.fixture
def detector():
    return PatchDetector()


@pytest.fixture
def lib(tmp_path, encoder, detector):
    with Library(tmp_path / "library", encoder=encoder, detector=detector) as library:
        yield library


@pytest.fixture
def photos(tmp_path):
    """Three pictures, each of the colour that it is named after."""
    directory = tmp_path / "photos"
    for name in ("red.png", "lime.png", "trip/blue.png"):
        write_solid_picture(directory / name)
    return directory


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    directory = tmp_path_factory.mktemp("samples")
    for path in list_sample_photographs():
        shutil.copy(path, directory)
    return directory


@pytest.fixture(scope="session")
def real(tmp_path_factory, samples):
    """Real photographs, indexed by the real model. Tests only read it."""
    with Library(tmp_path_factory.mktemp("real")) as library:
        library.index(samples)
        yield library
