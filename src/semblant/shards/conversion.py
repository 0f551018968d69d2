"""Check that an unsharded library can be divided, and delete its files once it has been."""

from contextlib import suppress
from itertools import chain
from pathlib import Path

from semblant.encoding import Space
from semblant.errors import InputError
from semblant.shards.group import ShardGroup
from semblant.storage.attached_databases import FACE_DATABASE, USER_DATABASE
from semblant.storage.database import DATABASE_FILE_NAME, open_reader, open_writer
from semblant.storage.imports import list_imports
from semblant.storage.permissions import SUBDIRECTORY_PATTERNS
from semblant.storage.pictures import list_picture_repositories
from semblant.storage.previews import delete_all_previews
from semblant.storage.rdf_snapshots import delete_unpinned_rdf_snapshots, list_rdf_snapshots
from semblant.storage.rereading import has_outdated_pictures
from semblant.vector_store.embeddings import map_embeddings

_USER_TABLES = "albums", "saved_searches", "tag_corrections"


def validate_conversion(library_path: Path, space: Space) -> tuple[Space, ...]:
    """Return the library's spaces, before it is divided and indexed in `space`.

    Raise InputError if shards would lose any of its data, and LibraryError if it needs a repair.
    """
    with open_writer(library_path, create=False) as db:
        if has_outdated_pictures(db):
            raise InputError("The library must be upgraded first. Run: semblant index")
    with open_reader(library_path) as db:
        repositories = [each for each in list_picture_repositories(db) if each.slot_count]
        for pictures in repositories:
            map_embeddings(library_path, pictures)  # `repair` is refused once the shards exist
        spaces = tuple(pictures.space for pictures in repositories)
        presence_by_description = {
            "imported labels": list_imports(db, "labels"),
            "an imported catalogue": list_imports(db, "metadata"),
            "faces": FACE_DATABASE.exists_in(library_path),
            "albums, saved searches or tag corrections": any(
                USER_DATABASE.fetch_rows(db, f"SELECT 1 FROM {table}") for table in _USER_TABLES
            ),
            "a second model": len({*spaces, space}) > 1,
        }
    if descriptions := [text for text, is_present in presence_by_description.items() if is_present]:
        raise InputError(
            f"The library has {' and '.join(descriptions)}, which `shards=` would lose. "
            "Remove them, or name a new library with `library=`."
        )
    return spaces


def delete_unsharded_files(group: ShardGroup) -> None:
    """Delete what the library stored before it had shards. Without its database, it uses them."""
    if not group.layout.has_unsharded_files:
        return
    library_path = group.library_path
    for name in (DATABASE_FILE_NAME, USER_DATABASE.file_name):
        for suffix in ("", "-wal", "-shm"):
            (library_path / f"{name}{suffix}").unlink(missing_ok=True)
    # The user may keep other files in the library's directory.
    delete_all_previews(library_path)
    delete_unpinned_rdf_snapshots(library_path)
    for directory_name, patterns in SUBDIRECTORY_PATTERNS.items():
        directory = library_path / directory_name
        for path in chain(*map(directory.glob, patterns)):
            if path.is_dir():
                _delete_empty_directory(path)
            else:
                path.unlink()
        _delete_empty_directory(directory)
    if not list_rdf_snapshots(library_path):  # otherwise a reader has pinned one
        group.update_layout(has_unsharded_files=False)


def _delete_empty_directory(path: Path) -> None:
    with suppress(OSError):
        path.rmdir()
