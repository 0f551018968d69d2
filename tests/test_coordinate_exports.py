"""GPS coordinates leave the library only with the option `coordinates`."""

import csv
import io

import httpx
import pytest
from click.testing import CliRunner
from serving import create_app_with_fake_models, serve_in_thread
from support import open_fake_library
from tagged_pictures import SYDNEY_GPS_TAGS, write_picture

from semblant.cli import main
from semblant.media.metadata_reader import parse_sidecar_metadata

LONGITUDE = "151.21"
LONGITUDE_QUERY = "ASK { ?image sem:longitude ?longitude }"


@pytest.fixture(scope="module")
def sydney_lib(tmp_path_factory):
    path = write_picture(tmp_path_factory.mktemp("photos") / "a.jpg", gps_tags=SYDNEY_GPS_TAGS)
    with open_fake_library(tmp_path_factory.mktemp("library")) as library:
        library.index(path.parent)
        yield library


@pytest.mark.parametrize("format", ["csv", "coco", "turtle", "jsonld"])
def test_an_export_has_coordinates_only_on_request(sydney_lib, format):
    assert LONGITUDE not in sydney_lib.export(format)
    assert LONGITUDE in sydney_lib.export(format, coordinates=True)


def test_csv_and_rdf_name_the_location(sydney_lib):
    (row,) = csv.DictReader(io.StringIO(sydney_lib.export("csv")))

    assert row["location"].endswith("Sydney, New South Wales, Australia")
    assert sydney_lib.sparql("SELECT ?place { ?image dcterms:spatial ?place }") == [
        {"place": row["location"]}
    ]


def test_sparql_sees_coordinates_only_on_request(sydney_lib):
    assert sydney_lib.sparql(LONGITUDE_QUERY, coordinates=True) is True
    assert sydney_lib.sparql(LONGITUDE_QUERY) is False


@pytest.mark.parametrize(
    ("coordinates", "expected"), [(False, (None, None)), (True, pytest.approx((-33.86, 151.21)))]
)
def test_a_new_sidecar_has_coordinates_only_on_request(sydney_lib, tmp_path, coordinates, expected):
    (path,) = sydney_lib.export("xmp", tmp_path, coordinates=coordinates).paths

    metadata = parse_sidecar_metadata(path.read_bytes())

    assert (metadata.latitude, metadata.longitude) == expected


def test_http_has_coordinates_only_on_request(sydney_lib):
    app = create_app_with_fake_models(sydney_lib.path)
    with (
        serve_in_thread(app) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        assert LONGITUDE not in client.get("/api/export").text
        assert LONGITUDE not in client.get("/api/pictures/1").raise_for_status().text
        assert LONGITUDE in client.get("/api/export?coordinates=true").text
        for coordinates in (False, True):
            parameters = {"query": LONGITUDE_QUERY, "coordinates": coordinates}
            assert client.get("/sparql", params=parameters).json()["boolean"] is coordinates


def test_the_command_line_has_coordinates_only_on_request(real):
    def get_header(*options):
        arguments = ["export", "--format", "csv", "--library", str(real.path), *options]
        return CliRunner().invoke(main, arguments).stdout.splitlines()[0]

    assert get_header("--coordinates") == get_header() + ",latitude,longitude"
