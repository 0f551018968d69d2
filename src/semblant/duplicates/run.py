"""Implement `duplicates`: files with the same bytes, copies of one picture, and bursts."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from semblant.datatypes.results import Duplicates
from semblant.duplicates.alignment import FULL_EXTENT
from semblant.duplicates.edits import CROPPED, list_edits
from semblant.duplicates.library_groups import LibraryGrouper
from semblant.duplicates.members import GroupMember, create_member, rank_members
from semblant.duplicates.redundancy import EDGE_TOLERANCE, SCALE_TOLERANCE
from semblant.duplicates.variants import Variant
from semblant.errors import InputError
from semblant.media.aliases import group_aliases
from semblant.media.companion_index import CompanionIndex
from semblant.progress import OnProgress
from semblant.session.cache import SessionCache
from semblant.session.picture_sources import find_unchanged_paths
from semblant.session.read_session import ReadSession
from semblant.storage.database import open_reader
from semblant.storage.fields import iterate_picture_fields
from semblant.storage.files import has_existing_file
from semblant.storage.pictures import StoredPicture
from semblant.vision.model_pair import ModelPair

# The variants of a group that have a usable file, each with those members.
_LoadedGroup = list[tuple[Variant, list[GroupMember]]]


class _RankedVariant(NamedTuple):
    """A variant, with the result of `rank_members`."""

    variant: Variant
    members: list[GroupMember]
    extras: list[Path]

    @property
    def resolution(self) -> float:
        """The best member's pixels per unit of length of the group's reference."""
        best = self.members[0].version
        return math.sqrt(best.width * best.height / self.variant.appearance.area)


class _Entry(NamedTuple):
    """One file of a result."""

    path: Path
    member: GroupMember
    edits: tuple[str, ...] = ()


def find_duplicates(
    library: Path,
    across: Sequence[Path],
    similar: bool,
    models: ModelPair,
    cache: SessionCache,
    progress: OnProgress,
) -> list[Duplicates]:
    """Return the groups of copies in `library`, or with `similar` its bursts, sorted by path.

    `across` is empty, or has two disjoint directories. With those, only files below them count, and
    each group has a file in both. Raises InputError if the directories overlap, or one has no
    indexed picture.
    """
    with open_reader(library) as db:
        session = ReadSession(library, db, models, cache)
        grouper = LibraryGrouper(session, tuple(across), progress)
        directory_slots = grouper.directory_slots
        if directory_slots and not directory_slots[0].keys().isdisjoint(directory_slots[1]):
            raise InputError(f"{across[0]} and {across[1]} overlap. Name two separate directories.")
        if similar:
            groups = [
                [Variant(dict.fromkeys(slots, FULL_EXTENT))] for slots in grouper.find_bursts()
            ]
        else:
            groups = _add_identical_groups(session, grouper.find_copies())
        # Between two directories, such as a training and a test set, a link counts as a copy.
        include_aliases = bool(across)
        results = [
            _create_burst_result(group, include_aliases=include_aliases)
            if similar
            else _create_copy_result(library, group, include_aliases=include_aliases)
            for group in _load_groups(session, groups, directory_slots)
        ]
    results = [
        result
        for result in results
        if len(result.paths) > 1 and _spans_directories(result, directory_slots)
    ]
    return sorted(results, key=lambda result: result.paths)


def _spans_directories(group: Duplicates, directory_slots: Sequence[Mapping[Path, int]]) -> bool:
    """Return whether `group` has a file in each of the directories to compare."""
    return all(any(path in slots for path in group.paths) for slots in directory_slots)


def _list_slots(group: Sequence[Variant]) -> list[int]:
    return [slot for variant in group for slot in variant.extents]


def _add_identical_groups(session: ReadSession, groups: list[list[Variant]]) -> list[list[Variant]]:
    """Return `groups`, and one for each other picture with several paths."""
    grouped_slots = {slot for group in groups for slot in _list_slots(group)}
    copied_slots = session.pictures.list_slots_with_copies()
    return groups + [
        [Variant({slot: FULL_EXTENT})] for slot in copied_slots if slot not in grouped_slots
    ]


def _load_groups(
    session: ReadSession, groups: list[list[Variant]], directory_slots: Sequence[Mapping[Path, int]]
) -> Iterator[_LoadedGroup]:
    """Yield each of `groups` that has a usable file, with its members."""
    space_id = session.pictures.space_id
    groups = [
        group for group in groups if has_existing_file(session.db, space_id, _list_slots(group))
    ]
    slots = [slot for group in groups for slot in _list_slots(group)]
    pictures = session.pictures.get_pictures_by_slot(slots)
    picture_ids = [picture.id for picture in pictures.values()]
    records = iterate_picture_fields(session.db, space_id, picture_ids)
    fields = {record.slot: record.fields for record in records}
    companions = CompanionIndex()

    def load_members(variant: Variant) -> Iterator[GroupMember]:
        for slot in variant.extents:
            picture = pictures[slot]
            if files := group_aliases(_list_usable_paths(session, picture, directory_slots)):
                yield create_member(picture, files, variant, slot, fields[slot], companions)

    for group in groups:
        loaded_group = [
            (variant, members) for variant in group if (members := list(load_members(variant)))
        ]
        if loaded_group:
            yield loaded_group


def _list_usable_paths(
    session: ReadSession, picture: StoredPicture, directory_slots: Sequence[Mapping[Path, int]]
) -> list[Path]:
    """Return the unchanged paths of `picture`, limited to `directory_slots` unless that is empty.

    A file that is offline, cloud-only, deleted or edited is no reason to delete another.
    """
    if picture.is_offline:
        return []
    paths = list(picture.paths)
    if directory_slots:
        paths = [path for path in paths if any(path in slots for slots in directory_slots)]
    return list(find_unchanged_paths(session.db, paths, picture.digest))


def _create_copy_result(library: Path, group: _LoadedGroup, *, include_aliases: bool) -> Duplicates:
    """List the files of `group`, the likeliest original first.

    Only files of one variant make each other redundant, so an edit and its original both stay.
    """
    variants = _rank_variants(
        [_RankedVariant(variant, *rank_members(library, members)) for variant, members in group]
    )
    entries = []
    extras = []
    for variant, members, variant_extras in variants:
        variant_edits = list_edits(variants[0].variant.appearance, variant.appearance)
        edited_paths = set()
        for member in members:
            edits = variant_edits
            if not member.version.extent.contains_extent(members[0].version.extent, EDGE_TOLERANCE):
                edits = edits if CROPPED in edits else (*edits, CROPPED)
                if variant_edits:  # cropping an edited copy is a further edit
                    edited_paths.add(member.files[0].paths[0])
            entries += [
                _Entry(path, member, edits)
                for file in member.files
                for path in (file.paths if include_aliases else file.paths[:1])
            ]
        extras += [path for path in variant_extras if path not in edited_paths]
    return _create_result(entries, extras)


def _rank_variants(variants: list[_RankedVariant]) -> list[_RankedVariant]:
    """Return `variants` with the likeliest original first."""
    min_resolution = (1 - SCALE_TOLERANCE) * max(variant.resolution for variant in variants)

    def get_sort_key(ranked: _RankedVariant) -> tuple[float, ...]:
        best = ranked.members[0].version
        return (
            ranked.variant.is_derived,
            best.capture_time is None,
            ranked.resolution < min_resolution,
            best.modification_time,
            -best.byte_count,
            best.picture_id,
        )

    return sorted(variants, key=get_sort_key)


def _create_burst_result(group: _LoadedGroup, *, include_aliases: bool) -> Duplicates:
    """List one file of each shot of `group`, the sharpest first, and none if it has one shot.

    With `include_aliases`, every path of a shot is listed. Sharpness that is not measured is last.
    """
    ((_, members),) = group
    members.sort(key=lambda member: (-(member.sharpness or 0), -member.version.byte_count))
    entries = []
    for member in members if len(members) > 1 else ():
        paths = [path for file in member.files for path in file.paths]
        entries += [_Entry(path, member) for path in (paths if include_aliases else paths[:1])]
    return _create_result(entries, [], similar=True)


def _create_result(
    entries: Sequence[_Entry], extras: Sequence[Path], *, similar: bool = False
) -> Duplicates:
    versions = [entry.member.version for entry in entries]
    ids = tuple(version.picture_id for version in versions)
    return Duplicates(
        paths=tuple(entry.path for entry in entries),
        ids=ids,
        sizes=tuple((version.width, version.height, version.byte_count) for version in versions),
        identical=len(set(ids)) == 1,
        extras=tuple(extras),
        protected=tuple(path for path, member, _ in entries if path in member.protected_paths),
        edits=tuple(entry.edits for entry in entries),
        similar=similar,
    )
