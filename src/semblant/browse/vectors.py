"""Read the stored embeddings of a library's pictures."""

from collections.abc import Sequence
from pathlib import Path

from semblant.common.arrays import Floats
from semblant.datatypes.hits import Hit
from semblant.session.global_embeddings import read_unit_embeddings
from semblant.session.read_session import ReadSession
from semblant.storage.database import open_reader
from semblant.storage.fields import iterate_picture_fields
from semblant.vision.model_pair import ModelPair


def get_global_embeddings(
    library_path: Path, hits: Sequence[Hit] | None, models: ModelPair
) -> tuple[list[Path], Floats]:
    """Return the paths of `hits`, or of all pictures if it is None, and their global embeddings.

    The array has one unit-length float32 row for each path. A video has that of its hit's frame, or
    without `hits`, the mean of its frames.
    """
    with open_reader(library_path) as db:
        session = ReadSession(library_path, db, models)
        hit_paths_by_id = {hit.id: hit.path for hit in hits or ()}
        picture_ids = None if hits is None else list(hit_paths_by_id)
        paths_by_slot = {
            picture.slot: hit_paths_by_id.get(picture.id, picture.paths[0])
            for picture in iterate_picture_fields(db, session.pictures.space_id, picture_ids)
        }
        time_by_path = {hit.path: hit.time for hit in hits or ()}
        paths = list(paths_by_slot.values())
        times = list(map(time_by_path.get, paths))
        return paths, read_unit_embeddings(session, list(paths_by_slot), times)
