"""The public API. Each method imports what it needs, so that the others start fast."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import IO, TYPE_CHECKING, Any, Literal, Self, TypeAlias, TypeVar, cast

from semblant.common.paths import get_default_library_path, parse_user_path
from semblant.datatypes.file_results import WrittenFiles
from semblant.errors import InputError, PictureError
from semblant.papers.registry import METHOD_NAMES
from semblant.progress import OnProgress, ignore_progress
from semblant.session.cache import SessionCache
from semblant.session.model_selection import ModelSelector
from semblant.storage.database import has_shard_layout, is_sharded, translate_storage_errors
from semblant.user_data.library_methods import UserDataMethods
from semblant.vision.detector import Detector
from semblant.vision.encoder import Encoder
from semblant.vision.model_pair import ModelPair
from semblant.vision.siglip import SiglipEncoder

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.Image import Image

    from semblant.common.arrays import Floats
    from semblant.curation.selection import SelectionRequest
    from semblant.datatypes.browsing import MonthCount, PlaceSummary
    from semblant.datatypes.curation import EmbeddingPlot, LabelErrors, PictureCluster
    from semblant.datatypes.description import Description
    from semblant.datatypes.hits import Hit, Hits
    from semblant.datatypes.people import Face, Person
    from semblant.datatypes.results import (
        Answer,
        Checkup,
        ConceptSummary,
        DemoResult,
        Duplicates,
        PictureDetails,
        PictureIdentity,
        Preview,
        Report,
        Taught,
    )
    from semblant.datatypes.status import Status
    from semblant.datatypes.video_file import VideoFile
    from semblant.rdf.sparql import SparqlResult
    from semblant.session.picture_sources import PixelSource
    from semblant.shards.sharded_library import ShardedLibrary

__all__ = ["METHOD_NAMES", "Detector", "Encoder", "Library"]

Result = TypeVar("Result")
PathLike = str | os.PathLike[str]
PictureInput: TypeAlias = "PathLike | bytes | Image | NDArray[Any] | Hit | int"
ExampleInput: TypeAlias = "PictureInput | Iterable[PictureInput] | Sequence[float]"
FeedbackInput: TypeAlias = "PathLike | Hit | int | Iterable[PathLike | Hit | int]"

_SPARQL_REASON = "SPARQL joins and counts over one graph of all pictures"


class Library(UserDataMethods):
    """An index of pictures, stored in a directory that the first `index` creates.

    `path` defaults to $SEMBLANT_LIBRARY, or to the user's data directory. `model` names a SigLIP
    or CLIP checkpoint, and defaults to the first that the library was indexed with. `progress` is
    called during long work. Threads may share a library; each call sees all that is committed.
    """

    def __init__(
        self,
        path: PathLike | None = None,
        *,
        model: PathLike | None = None,
        device: str | None = None,
        encoder: Encoder | None = None,
        detector: Detector | None = None,
        progress: OnProgress = ignore_progress,
    ) -> None:
        self.path = get_default_library_path() if path is None else parse_user_path(path)
        self._create_model_selector = partial(
            ModelSelector, self.path, model, device, encoder, detector
        )
        self._progress = progress
        self._sharded_library: ShardedLibrary | None = None
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the models, the search cache and any shards. The library stays usable."""
        if self._sharded_library:
            self._sharded_library.close()
        self._sharded_library = None
        self._model_selector = self._create_model_selector()
        self._cache = SessionCache()

    @property
    def _models(self) -> ModelPair:
        return self._model_selector.select_models()

    @property
    def _shards(self) -> ShardedLibrary | None:
        """The library's shards, or None if it is not sharded. Another process may create them."""
        return self._open_shards() if is_sharded(self.path) else None

    def _open_shards(self) -> ShardedLibrary:
        from semblant.shards.sharded_library import ShardedLibrary

        if not self._sharded_library:
            select_models = self._model_selector.select_models
            self._sharded_library = ShardedLibrary(self.path, select_models, self._progress)
        return self._sharded_library

    def _read_picture(
        self, function: Callable[..., Result], picture: Any, **options: Any
    ) -> Result:
        """Return `function(path, picture, models=..., **options)`, run where the picture is."""
        if shards := self._shards:
            return shards.read_from_owner(function, picture, **options)
        return function(self.path, picture, models=self._models, **options)

    def _reject_shards(self, reason: str) -> None:
        """Raise InputError with `reason` if the library is sharded."""
        if is_sharded(self.path):
            raise InputError(f"{reason}, so a sharded library does not support it.")

    def _open_pictures(self, hits: Sequence[Hit] | None) -> AbstractContextManager[Path]:
        """Return a context with the path of an unsharded library that has `hits`, or all."""
        shards = self._shards
        return shards.gather_pictures(hits) if shards else nullcontext(self.path)

    def index(
        self,
        *folders: PathLike,
        objects: bool | Literal["all"] = True,
        text: bool | Literal["all"] = True,
        videos: bool = True,
        fast: bool = False,
        method: str = "default",
        labels: PathLike | None = None,
        layout: str | None = None,
        column: str | None = None,
        metadata: PathLike | None = None,
        key: str | None = None,
        dates: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        exclude: str | Iterable[str] = (),
        ray: str | None = None,
        faces: bool | None = None,
        shards: int | None = None,
    ) -> Report:
        """Bring the library up to date with `folders`, or without any, with the known ones.

        `objects=False` postpones the detector's pass, which takes most of the time. A paper's
        `method` is indexed beside the default. `labels` is a label file, whose pictures the
        detector skips unless `objects="all"`, and `metadata` is a catalogue table; `layout`,
        `column`, `key`, `dates`, `decimal` and `encoding` say how to read them. The directories
        keep the `exclude` patterns until an empty pattern clears them. `ray` is the address of a
        Ray cluster, or "local". `videos=False` passes over new videos, and keeps the indexed ones.

        `text=False` postpones reading the text in pictures, and `text="all"` also reads those that
        seem to have none. `fast=True` stores drafts, which a later plain call upgrades.

        `faces=True` also finds faces and clusters them into people, and `faces=False` stops that
        and keeps them. The library remembers the setting.

        `shards` divides the library into that many, or adds to those of a sharded one.
        """
        from semblant.ingest.options import IndexOptions
        from semblant.ingest.run import index_directories

        directories = [parse_user_path(folder) for folder in folders]
        options = IndexOptions(
            objects=objects,
            text=text,
            videos=videos,
            fast=fast,
            method=method,
            labels=_parse_optional_path(labels),
            layout=layout,
            column=column,
            metadata=_parse_optional_path(metadata),
            key=key,
            dates=dates,
            decimal=decimal,
            exclude=(exclude,) if isinstance(exclude, str) else tuple(exclude or ()),
            ray=ray,
            faces=faces,
            shards=shards,
            encoding=encoding,
            device=self._model_selector.index_device,
        )
        if shards or has_shard_layout(self.path):
            return self._open_shards().index_directories(directories, options)
        models = self._model_selector.select_models(allow_new_model=True)
        return index_directories(self.path, directories, options, models, self._progress)

    def watch(
        self, *folders: PathLike, stop: Event | None = None, **options: Any
    ) -> Iterator[Report]:
        """Run `index` now and after each change, and yield its reports until `stop` is set.

        `options` are keyword arguments of `index`. Nothing runs until the result is iterated.
        """
        from semblant.ingest.watch import list_root_directories, watch_directories

        def list_roots() -> list[bytes]:
            shards = self._shards
            return shards.list_root_directories() if shards else list_root_directories(self.path)

        rescan_options = {
            name: options[name]
            for name in ("objects", "text", "videos", "fast", "method", "ray")
            if name in options
        }
        return watch_directories(
            self.path,
            [parse_user_path(folder) for folder in folders],
            lambda: self.index(*folders, **options),
            lambda changed: self.index(*changed, **rescan_options),
            list_roots,
            stop or Event(),
        )

    def check(self, *, repair: bool = False) -> Checkup:
        """Verify the database, embeddings and derived data. `repair` rebuilds what it can."""
        if shards := self._shards:
            return shards.check_library(repair)
        from semblant.ingest.check import check_library

        return check_library(self.path, repair, self._models, self._progress)

    def search(
        self,
        text: str | None = None,
        *,
        like: ExampleInput | None = None,
        box: Sequence[float] | None = None,
        where: str | None = None,
        relevant: FeedbackInput = (),
        irrelevant: FeedbackInput = (),
        limit: int | None = 20,
        offset: int = 0,
        sort: str = "relevance",
        cutoff: bool = True,
        exact: bool = False,
        method: str = "default",
        copy_to: PathLike | None = None,
        literal: bool = False,
        time: float | None = None,
        unsure: bool = False,
    ) -> Hits:
        """Find pictures by words, by an example or its part in `box`, and by a condition.

        With none of those and a `sort` other than "relevance", it lists the library.
        `sort` is "relevance", "date" (newest first), or fields such as "artist, height desc".
        `like` is a picture or a vector, or several, of which a hit resembles one.
        `relevant` and `irrelevant` are pictures of the library, for relevance feedback.
        `cutoff=False` ranks the pictures that match the words or the example poorly, too.
        `exact=True` scores every picture, instead of the vector index's candidates.
        `literal=True` reads no dates, names, counts or negations in `text`.
        `unsure=True` returns the pictures for which the condition is neither true nor false.
        `time` selects the frame of the video `like`, in seconds.
        """
        from semblant.search.query import build_search_query
        from semblant.search.run import run_search

        query = build_search_query(
            text,
            like,
            box,
            where,
            relevant,
            irrelevant,
            limit,
            offset,
            sort,
            cutoff,
            exact,
            method,
            literal,
            time,
            unsure,
        )
        output_directory = _parse_optional_path(copy_to)
        if shards := self._shards:
            hits = shards.search_pictures(query)
        else:
            hits = run_search(self.path, query, self._models, self._cache, self._progress)
        if output_directory is None:
            return hits
        from semblant.export.copy_hits import copy_hits

        return replace(hits, copied=copy_hits(hits, output_directory, self._progress))

    def interpret(self, typed: str) -> tuple[str | None, str | None]:
        """Split the input of a single search box into the `text` and the `where` of a search."""
        if shards := self._shards:
            return shards.interpret_input(typed)
        from semblant.search.interpret import interpret_search_input

        return interpret_search_input(self.path, typed, self._models, self._cache)

    def picture(self, id: int | Hit, *, verify: bool = False) -> PictureDetails:
        """Return the stored details of a picture, without opening its file.

        With `verify=True`, `path` is a copy that has not changed since it was indexed. If every
        readable copy has changed, or a companion has, it raises `PictureError`.
        """
        from semblant.browse.picture_details import get_picture_details

        picture_id = _get_picture_id(id)
        if shards := self._shards:
            return shards.get_picture_details(picture_id, verify)
        return get_picture_details(self.path, picture_id, self._models, self._cache, verify=verify)

    def identify(self, *digests: str) -> list[PictureIdentity]:
        """Return the pictures that have these hexadecimal digests, with which their IRIs end."""
        if shards := self._shards:
            return shards.identify_pictures(digests)
        from semblant.browse.picture_details import identify_pictures

        return identify_pictures(self.path, digests, self._models)

    def concepts(
        self, under: str | None = None, *, prefix: str | None = None
    ) -> list[ConceptSummary]:
        """List the pictures' top-level concepts, those `under` one, or completions of `prefix`."""
        if shards := self._shards:
            return shards.list_concepts(under, prefix)
        from semblant.browse.concepts import list_concepts

        return list_concepts(self.path, under, prefix, self._models, self._cache)

    def count_by_month(self, text: str | None = None, **search: Any) -> list[MonthCount]:
        """Count the library, or the matches of a `search`, by the month of `Hit.date`.

        The months are in the order of `sort="date"`, so the counts give each one's `offset`.
        """
        from semblant.browse.months import build_counting_query, count_matches_by_month

        query = build_counting_query(text, search)
        if shards := self._shards:
            return shards.count_by_month(query)
        return count_matches_by_month(self.path, query, self._models, self._cache, self._progress)

    def list_places(self) -> list[PlaceSummary]:
        """List the countries, regions and towns of the pictures, by descending picture count."""
        if shards := self._shards:
            return shards.list_places()
        from semblant.browse.places import list_places

        return list_places(self.path, self._models, self._cache)

    def preview(
        self,
        image: PictureInput,
        size: int = 480,
        *,
        time: float | None = None,
        box: Sequence[float] | None = None,
    ) -> Preview:
        """Return an upright JPEG, at most `size` pixels each way; of a video, at `time`.

        With `box`, it shows only that region, at up to the original's resolution.
        """
        from semblant.browse.preview import create_region_preview, get_or_create_preview
        from semblant.search.query import normalize_box, normalize_picture_argument, normalize_time

        picture = normalize_picture_argument(image)
        time = normalize_time(time)
        if box is None:
            return self._read_picture(get_or_create_preview, picture, size=size, time=time)
        box = normalize_box(box)
        return self._read_picture(create_region_preview, picture, box=box, size=size, time=time)

    def get_video_file(self, id: int | Hit) -> VideoFile:
        """Return the path and the media type of a video, or of a Live Photo's video."""
        from semblant.browse.video_streaming import get_video_file

        return self._read_picture(get_video_file, _get_picture_id(id))

    def transcode_video(self, id: int | Hit, *, start: float = 0) -> Generator[bytes, None, None]:
        """Yield that video as WebM, from `start` seconds on. Closing the generator stops it."""
        from semblant.browse.video_streaming import transcode_video

        return transcode_video(self.get_video_file(id).path, start)

    def describe(
        self, image: PictureInput, *, output: PathLike | None = None, time: float | None = None
    ) -> Description:
        """Return the objects, regions and concepts of any picture. `output` gets a drawing.

        A video is described at `time`, in seconds: by default a hit's, or its first sampled frame.
        """
        from semblant.browse.describe import describe_picture, read_stored_details
        from semblant.media.drawing import save_drawing

        description = describe_picture(
            self._resolve_picture(image, time),
            partial(self._read_picture, read_stored_details),
            self._models,
            self._progress,
        )
        if output is not None:
            save_drawing(description.draw(), parse_user_path(output))
        return description

    def teach(
        self,
        name: str,
        *examples: PictureInput,
        is_a: str | None = None,
        extend: bool = False,
        replace: bool = True,
    ) -> Taught:
        """Add a concept from its name, some examples or both, or replace one taught before.

        `extend=True` adds the examples to a taught concept. With `replace=False`, a call that would
        discard examples or take a built-in concept's word raises `ConceptConflictError`.
        """
        from semblant.search.query import normalize_picture_argument, normalize_query_text
        from semblant.teaching.commands import teach_concept

        pictures: list[object] = []
        for example in examples:
            pictures += example if isinstance(example, list | tuple) else [example]
        label = normalize_query_text(name) or ""
        sources = [normalize_picture_argument(picture) for picture in pictures]
        parent = normalize_query_text(is_a)
        options = {"extend": extend, "replace": replace}
        if shards := self._shards:
            return shards.teach_concept(label, sources, parent, **options)
        return teach_concept(
            self.path, label, sources, parent, self._models, self._progress, **options
        )

    def unteach(self, name: str) -> None:
        """Remove a taught concept."""
        from semblant.search.query import normalize_query_text
        from semblant.teaching.commands import unteach_concept

        label = normalize_query_text(name) or ""
        if shards := self._shards:
            shards.unteach_concept(label)
        else:
            unteach_concept(self.path, label, self._models, self._progress)

    def list_people(
        self,
        *,
        hidden: bool = False,
        min_pictures: int = 1,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[Person]:
        """List the people that `index(faces=True)` found: named ones first, then by picture count.

        `hidden=True` lists the hidden ones instead. `min_pictures` applies only to unnamed people.
        """
        from semblant.faces.people import list_people

        self._reject_shards("Finding people clusters the faces of all pictures at once")
        return list_people(
            self.path, hidden=hidden, min_pictures=min_pictures, limit=limit, offset=offset
        )

    def get_person(self, id: int) -> Person:
        """Return the person who has `id`, or into whom that one was merged."""
        from semblant.faces.people import get_person

        return get_person(self.path, id)

    def list_faces(self, id: int, *, limit: int | None = None, offset: int = 0) -> list[Face]:
        """List the faces of a person, by descending quality."""
        from semblant.faces.people import list_faces

        return list_faces(self.path, id, limit, offset)

    def name_person(self, id: int, name: str | None) -> Person:
        """Name a person, or remove the name with None or an empty text."""
        from semblant.faces.decisions import name_person

        name_person(self.path, id, name)
        return self.get_person(id)

    def merge_people(self, id: int, *other_ids: int) -> Person:
        """Merge other people into the person `id`, who takes their name if unnamed."""
        from semblant.faces.decisions import merge_people

        merge_people(self.path, id, other_ids)
        return self.get_person(id)

    def unmerge_person(self, merged_id: int) -> Person:
        """Undo the merge of one of a person's `merged_ids`, and return the separated person."""
        from semblant.faces.decisions import unmerge_person

        unmerge_person(self.path, merged_id)
        return self.get_person(merged_id)

    def hide_person(self, id: int, hidden: bool = True) -> Person:
        """Omit a person from `list_people`, or with `hidden=False` list the person again."""
        from semblant.faces.decisions import hide_person

        hide_person(self.path, id, hidden)
        return self.get_person(id)

    def remove_face(self, face_id: int) -> None:
        """Remove a face from its person, to whom only `assign_face` can return it."""
        from semblant.faces.decisions import remove_face

        remove_face(self.path, face_id)

    def assign_face(self, face_id: int, person_id: int) -> Person:
        """Move a face to a person."""
        from semblant.faces.decisions import assign_face

        assign_face(self.path, face_id, person_id)
        return self.get_person(person_id)

    def crop_face(self, face_id: int, size: int = 160) -> Preview:
        """Return a square JPEG of a face, `size` pixels each way."""
        from semblant.faces.crop import crop_face

        return crop_face(self.path, face_id, size, self._models.encoder.space)

    def sparql(
        self, query: str, *, timeout: float | None = None, coordinates: bool = False
    ) -> SparqlResult:
        """Run a query. Returns rows for SELECT, a bool for ASK, and triples for the other forms.

        `timeout` is in seconds. The graph has GPS coordinates only with `coordinates=True`.
        """
        from semblant.rdf.library_graph import query_library_graph

        self._reject_shards(_SPARQL_REASON)
        return cast(
            "SparqlResult",
            query_library_graph(
                self.path,
                query,
                timeout,
                self._models,
                self._progress,
                include_coordinates=coordinates,
            ),
        )

    def sparql_document(
        self,
        query: str,
        accepted: Sequence[str],
        *,
        rows: int,
        timeout: float | None = None,
        coordinates: bool = False,
    ) -> tuple[str, bytes]:
        """Run a query. Returns the first suitable `accepted` media type, and the result in it."""
        from semblant.rdf.library_graph import query_library_graph
        from semblant.rdf.sparql import DocumentRequest

        self._reject_shards(_SPARQL_REASON)
        request = DocumentRequest(accepted, rows)
        media_type, text = query_library_graph(
            self.path,
            query,
            timeout,
            self._models,
            self._progress,
            request,
            include_coordinates=coordinates,
        )
        return media_type, text.encode()

    def answer(self, hits: Hits) -> Answer:
        """Run the SPARQL of the hits' visual words, and look the words up in the ontology."""
        from semblant.rdf.answer import answer_hits

        self._reject_shards(_SPARQL_REASON)
        return answer_hits(self.path, hits, self._models, self._progress)

    def export(
        self,
        format: str | None = None,
        output: PathLike | IO[bytes] | None = None,
        *,
        hits: Iterable[Hit] | None = None,
        base_iri: str | None = None,
        in_place: bool = False,
        coordinates: bool = False,
        split: float | str | Sequence[float] | None = None,
        **search: Any,
    ) -> str | WrittenFiles | None:
        """Write RDF, CSV or COCO to a path or a binary stream, or without one, return it.

        XMP sidecars go to a directory, or with `in_place` are merged into those beside the
        pictures. It takes the whole library, or `hits`, or those of a `search`. GPS coordinates
        are written only with `coordinates=True`. YOLO and Parquet require `output`, and `split`
        divides them into training and validation sets that no copies or bursts cross.
        """
        from semblant.export.run import export_library, resolve_export_format
        from semblant.export.splits import create_split_request

        target = parse_user_path(output) if isinstance(output, str | os.PathLike) else output
        if in_place and (format != "xmp" or output is not None or base_iri is not None):
            raise InputError(
                "`in_place=True` requires `format='xmp'`, without `output=` or `base_iri=`."
            )
        format = "xmp" if in_place else resolve_export_format(format, target, base_iri)
        if search and hits is not None:
            raise InputError("Give either hits or a search to export.")
        split_request = create_split_request(split, format, self.duplicates)
        selected_hits = (
            self.search(limit=search.pop("limit", None), **search)
            if search
            else _validate_hits(hits)
        )
        if format == "csv" and selected_hits is None and (shards := self._shards):
            return shards.export_csv(target, coordinates)
        with self._open_pictures(selected_hits) as library_path:
            if in_place:
                from semblant.export.sidecars import write_sidecars_in_place

                return write_sidecars_in_place(
                    library_path, selected_hits, coordinates, self._models, self._progress
                )
            return export_library(
                library_path,
                format,
                target,
                selected_hits,
                base_iri,
                coordinates,
                self._models,
                self._progress,
                split_request,
            )

    def vectors(self, hits: Iterable[Hit] | None = None) -> tuple[list[Path], Floats]:
        """Return a path for each picture, or for each of `hits`, and their unit vectors as rows."""
        from semblant.browse.vectors import get_global_embeddings

        selected_hits = _validate_hits(hits)
        with self._open_pictures(selected_hits) as library_path:
            return get_global_embeddings(library_path, selected_hits, self._models)

    def embed_texts(self, texts: str | Iterable[str]) -> Floats:
        """Return the unit vectors of `texts` as rows, in the space of `vectors`."""
        from semblant.search.text_embedding import embed_texts

        return embed_texts(texts, self._models.encoder, self._progress)

    def duplicates(
        self, *, across: Sequence[PathLike] | None = None, similar: bool = False
    ) -> list[Duplicates]:
        """Return groups of files that show one picture, perhaps resized, recompressed or edited.

        With `similar`, return groups of different shots of one scene instead, the sharpest first.
        If `across` names two directories, only groups with a file in each are returned.
        """
        from semblant.duplicates.run import find_duplicates

        self._reject_shards("Finding duplicates compares each picture with all the others")
        if across is not None and not (isinstance(across, list | tuple) and len(across) == 2):
            raise InputError("across takes two folders, such as (train, val).")
        directories = [parse_user_path(path) for path in across or ()]
        return find_duplicates(
            self.path, directories, similar, self._models, self._cache, self._progress
        )

    def find_label_errors(
        self, *, limit: int | None = None, offset: int = 0, **search: Any
    ) -> LabelErrors:
        """Rank the imported labels that are probably wrong, missing or misplaced.

        Like the other curation methods, it takes the whole library, or `hits=`, or the matches of
        a `search`. `limit` and `offset` select a page of the errors.
        """
        from semblant.curation.labels.run import find_label_errors

        return find_label_errors(self._request_selection(search), limit, offset)

    def find_outliers(self, *, limit: int | None = 10_000, offset: int = 0, **search: Any) -> Hits:
        """Return a page of the selected pictures, ranked by their distance from the others."""
        from semblant.curation.outliers import find_outliers

        return find_outliers(self._request_selection(search), limit, offset)

    def cluster_pictures(self, count: int | None = None, **search: Any) -> list[PictureCluster]:
        """Divide the selected pictures into at most `count` named clusters, the largest first."""
        from semblant.curation.clusters import cluster_pictures

        return cluster_pictures(self._request_selection(search), count)

    def select_diverse(self, count: int, **search: Any) -> Hits:
        """Return `count` of the selected pictures that cover their appearance and concepts."""
        from semblant.curation.diversity import select_diverse

        return select_diverse(self._request_selection(search), count)

    def get_hits(self, picture_ids: Iterable[int]) -> Hits:
        """Return the pictures `picture_ids` as hits, in that order, omitting any that are gone."""
        from semblant.curation.selection import get_hits

        return get_hits(self._request_selection({}), picture_ids)

    def plot_embeddings(
        self, output: PathLike | None = None, *, count: int | None = None, **search: Any
    ) -> EmbeddingPlot:
        """Plot the selected pictures in `count` clusters. `output` gets the plot as HTML."""
        from semblant.curation.plot import plot_embeddings

        output_path = _parse_optional_path(output)
        return plot_embeddings(self._request_selection(search), output_path, count)

    def forget(
        self, folder: PathLike | None = None, *, deleted: bool = False, faces: bool = False
    ) -> int:
        """Erase the stored data of a directory, and return its number of picture files.

        For a label file or a catalogue, it removes the imported data, and counts its pictures.
        `deleted=True` erases and counts the deleted and excluded pictures of all directories.
        `faces=True` erases and counts all faces, erases their names, and disables finding them.
        """
        from semblant.ingest.forget import forget_faces, forget_pictures

        if faces and (folder is not None or deleted):
            raise InputError("`faces=True` cannot be combined with a path or `deleted=True`.")
        if faces:
            return forget_faces(self.path)
        if shards := self._shards:
            return shards.forget_pictures(_parse_optional_path(folder), deleted)
        return forget_pictures(self.path, _parse_optional_path(folder), deleted=deleted)

    def status(self) -> Status:
        """Return a summary of the library, as of the last scan."""
        if shards := self._shards:
            return shards.read_status()
        from semblant.browse.status import read_status

        return read_status(self.path, self._model_selector.detector.name)

    def thumbnail(self, hit: Hit, size: int = 256) -> Image:
        """Return the hit's picture, upright, at most `size` pixels each way, with its box drawn."""
        from semblant.datatypes.hits import Hit
        from semblant.media.thumbnail import create_thumbnail
        from semblant.session.picture_sources import split_moment

        if not isinstance(hit, Hit) or not isinstance(size, int) or size < 1:
            raise InputError("A thumbnail is of a hit, and its size is a number of pixels.")
        source, time = split_moment(self._resolve_picture(hit))
        path = cast(Path, source)
        try:
            return create_thumbnail(path, size, hit.box, time)
        except (PictureError, OSError) as error:
            raise PictureError(f"Cannot read {path}: {error}") from error

    def demo(self) -> DemoResult:
        """Copy scikit-image's sample photographs into the library, index them and search them."""
        from semblant.datatypes.results import DemoResult
        from semblant.media.samples import list_sample_photographs

        samples = self.path / "samples"
        with translate_storage_errors(self.path):
            samples.mkdir(parents=True, exist_ok=True)
            for photograph in list_sample_photographs():
                shutil.copyfile(photograph, samples / photograph.name)
        report = self.index(samples)
        searches = {
            f'"{text}"': self.search(text, limit=3)
            for text in (
                "a cat",
                "something to drink",
                "a flag",
                "le lancement d'une fusée",
                "a zebra",
            )
        }
        searches['--where "vehicle and not person"'] = self.search(
            where="vehicle and not person", limit=3
        )
        searches["--like motorcycle_left.png"] = self.search(
            like=samples / "motorcycle_left.png", limit=3
        )
        searches["--like astronaut.png --box 350,0,470,290"] = self.search(
            like=samples / "astronaut.png", box=(350, 0, 470, 290), limit=3
        )
        return DemoResult(report, searches)

    def _request_selection(self, options: dict[str, Any]) -> SelectionRequest:
        """Validate the `options` that select pictures: `hits`, and the arguments of `search`."""
        from semblant.curation.selection import SelectionRequest, build_selection_query

        self._reject_shards("Curation fits a model to all pictures at once")
        hits = _validate_hits(options.pop("hits", None))
        query = build_selection_query(self.search, options)
        return SelectionRequest(self.path, query, hits, self._models, self._cache, self._progress)

    def _resolve_picture(self, picture: object, time: object = None) -> PixelSource:
        """Validate `picture`, and replace an id or a hit with a file that still has its content."""
        from semblant.search.query import normalize_picture_argument, normalize_time
        from semblant.session.picture_sources import resolve_picture_source

        source = normalize_picture_argument(picture)
        return self._read_picture(resolve_picture_source, source, time=normalize_time(time))


def fork_text_encoder(library: Library, text: str) -> None:
    """Start to encode `text` in a child process, if `library` uses the default encoder.

    This is for the command line, whose process has one thread and ends after its search.
    """
    encoder = library._models.encoder
    if isinstance(encoder, SiglipEncoder):
        encoder.fork_text_encoder(text)


def _parse_optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else parse_user_path(path)


def _get_picture_id(picture: int | Hit) -> int:
    from semblant.datatypes.hits import Hit

    return picture.id if isinstance(picture, Hit) else picture


def _validate_hits(hits: Iterable[Hit] | None) -> list[Hit] | None:
    """Return `hits` as a list, or None if it is None. Raise InputError unless all are hits."""
    from semblant.datatypes.hits import Hit

    hit_list = list(hits) if isinstance(hits, Iterable) else [hits]
    if hits is not None and not all(isinstance(hit, Hit) for hit in hit_list):
        raise InputError("Give hits, as `search` returned them.")
    return None if hits is None else cast(list[Hit], hit_list)
