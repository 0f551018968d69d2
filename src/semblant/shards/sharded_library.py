"""The operations of `Library` on a sharded library. Each imports what it needs."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import IO, TYPE_CHECKING, Any, TypeVar

from semblant.errors import NoLibraryError
from semblant.shards.coordinator import ShardCoordinator

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from pathlib import Path

    from semblant.datatypes.browsing import MonthCount, PlaceSummary
    from semblant.datatypes.hits import Hit, Hits
    from semblant.datatypes.results import (
        Checkup,
        ConceptSummary,
        PictureDetails,
        PictureIdentity,
        Taught,
    )
    from semblant.datatypes.status import Status
    from semblant.media.decode import PictureSource
    from semblant.search.query import SearchQuery

Result = TypeVar("Result")


class ShardedLibrary(ShardCoordinator):
    """Answers as one library would. A search and `status` report missing shards; the rest raise."""

    def search_pictures(self, query: SearchQuery) -> Hits:
        from semblant.shards.search import search_shards

        return search_shards(self.open_group(), query)

    def count_by_month(self, query: SearchQuery) -> list[MonthCount]:
        from semblant.shards.search import count_shard_months

        return count_shard_months(self.open_group(), query)

    def interpret_input(self, search_input: str) -> tuple[str | None, str | None]:
        from semblant.shards.pictures import interpret_shard_input

        return interpret_shard_input(self.open_group(), search_input)

    def read_from_owner(
        self, function: Callable[..., Result], picture: PictureSource | Hit | int, **arguments: Any
    ) -> Result:
        """Return `function(library_path, picture, models=..., **arguments)` of its shard."""
        from semblant.shards.pictures import read_from_owner

        return read_from_owner(self.open_group(), function, picture, arguments)

    def get_picture_details(self, picture_id: int, verify: bool) -> PictureDetails:
        from semblant.shards.pictures import get_shard_picture_details

        return get_shard_picture_details(self.open_group(), picture_id, verify)

    def identify_pictures(self, digests: Sequence[str]) -> list[PictureIdentity]:
        from semblant.shards.pictures import identify_shard_pictures

        return identify_shard_pictures(self.open_group(), digests)

    def list_root_directories(self) -> list[bytes]:
        from semblant.shards.pictures import list_shard_roots

        try:
            return list_shard_roots(self.open_group())
        except NoLibraryError:  # its creation was interrupted
            return []

    def read_status(self) -> Status:
        from semblant.shards.summaries import read_shard_status

        return read_shard_status(self.open_group())

    def list_concepts(self, under: str | None, prefix: str | None) -> list[ConceptSummary]:
        from semblant.shards.summaries import list_shard_concepts

        return list_shard_concepts(self.open_group(), under, prefix)

    def list_places(self) -> list[PlaceSummary]:
        from semblant.shards.summaries import list_shard_places

        return list_shard_places(self.open_group())

    def teach_concept(
        self,
        label: str,
        examples: Sequence[PictureSource | Hit | int],
        is_a: str | None,
        **options: bool,
    ) -> Taught:
        from semblant.shards.teaching import teach_shards

        return teach_shards(self.open_group(), label, examples, is_a, options)

    def unteach_concept(self, label: str) -> None:
        from semblant.shards.teaching import unteach_shards

        unteach_shards(self.open_group(), label)

    def gather_pictures(self, hits: Sequence[Hit] | None) -> AbstractContextManager[Path]:
        """Return a context with the path of a temporary library that has `hits`, or all."""
        from semblant.shards.gathering import gather_pictures

        return gather_pictures(self.open_group(), hits)

    def export_csv(self, output: Path | IO[bytes] | None, include_coordinates: bool) -> str | None:
        from semblant.shards.csv_export import export_shard_csv

        return export_shard_csv(self.open_group(), output, include_coordinates)

    def check_library(self, repair: bool) -> Checkup:
        from semblant.shards.maintenance import check_shards, repair_shards

        if not repair:
            return check_shards(self.open_group())
        with self.open_writer_group() as group:
            return repair_shards(group)

    def forget_pictures(self, path: Path | None, deleted: bool) -> int:
        from semblant.shards.maintenance import forget_in_shards

        with self.open_writer_group() as group:
            return forget_in_shards(group, path, deleted)
