"""Errors and hints on the page say what to do there, without commands, options or ids."""

import ast
import re
from pathlib import Path

import pytest
from browsing import expect_tile_names
from playwright.sync_api import expect
from serving import create_app_with_fake_models, serve_in_thread
from support import open_fake_library, write_object_picture

import semblant
from semblant import LibraryBusyError
from semblant.storage.database import open_writer
from semblant.web.messages import reword_message

NOTATION_PATTERN = re.compile(
    r"semblant [a-z]|(?<!\S)--[a-z]|`Library|`\w+=|with the id \d|process \d"
)
# These hold no message that the server sends.
UNSERVED_PATHS = (
    "cli/ evaluation/ exchange/ export/copy_hits.py ingest/forget.py ingest/catalogue_import.py "
    "web/messages.py web/schemas.py library.py search/planner.py"
).split()


def iterate_string_literals(node):
    """Yield the strings below `node` that are not docstrings, with 7 for each placeholder."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "7" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from iterate_string_literals(child)


def test_no_sentence_of_the_source_keeps_a_command_an_option_or_an_id():
    package_directory = Path(semblant.__file__).parent
    sentences = [
        text
        for path in package_directory.rglob("*.py")
        if not path.relative_to(package_directory).as_posix().startswith(tuple(UNSERVED_PATHS))
        for text in iterate_string_literals(ast.parse(path.read_text("utf-8")))
        if NOTATION_PATTERN.search(text) and len(text.split()) > 4
    ]

    assert len(sentences) > 20
    assert list(filter(NOTATION_PATTERN.search, map(reword_message, sentences))) == []


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photos")
    write_object_picture(directory / "both.png", ("dog", 10, 10), exif={272: "Z6"})
    write_object_picture(directory / "dog.png", ("dog", 10, 10))
    write_object_picture(directory / "cat.png", ("cat", 10, 10))
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(directory, text=False)
    return library


@pytest.fixture(scope="module")
def base_url(library):
    with serve_in_thread(create_app_with_fake_models(library.path)) as url:
        yield f"{url}/"


def test_errors_name_the_pages_controls(visit, base_url):
    page = visit(base_url, expected_errors=["400", "404"])

    for address, expected_text in [
        ("?like=1&method=kernel", "indexed for kernel yet. Prepare it under Library."),
        ("?where=zorblat", "mark pictures of it as good and press “Teach”"),
        ("?like=99", "That picture is no longer in the library."),
        ("api/download?id=99", "That picture is no longer in the library."),
    ]:
        page.goto(base_url + address)
        expect(page.get_by_role("alert")).to_contain_text(expected_text)
    page.get_by_role("link", name="Back to the library").click()
    expect(page.locator(".tile")).to_have_count(3)


def test_busy_message_has_no_process_number(library):
    with open_writer(library.path), pytest.raises(LibraryBusyError, match=r"process \d") as error:
        library.index()

    assert not re.search(r"\d", reword_message(str(error.value)))


def test_left_out_pictures_are_counted_for_the_search_and_can_be_seen(visit, base_url):
    page = visit(f"{base_url}?q=dog+>=+1&where=camera+contains+Z6")
    expect_tile_names(page, "both.png")

    page.locator(".search-notes").get_by_role("link", name="1 picture").click()

    expect_tile_names(page, "dog.png")
