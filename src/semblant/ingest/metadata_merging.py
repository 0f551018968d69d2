"""Merge the metadata of a picture's sidecars, companions and copies."""

from collections.abc import Iterable, Sequence

from semblant.datatypes.metadata import PLACE_FIELDS, POSITION_FIELDS, Metadata
from semblant.media.xmp_keywords import join_keywords
from semblant.session.sidecar_matching import get_lowercase_stem
from semblant.storage.sidecars import Shot


def add_companion_metadata(
    shot: Shot, embedded: Metadata, sidecars: dict[bytes, Metadata], companion: Metadata
) -> Metadata:
    """Return the metadata of `sidecars` merged with that of the `companion` RAW files.

    Sidecars override the RAW file, which overrides `embedded` unless the picture file is newer.
    """
    if max(shot.companions).modified < shot.file.modified:
        overridden_fields = [
            name for name in ("rating", "title", "caption", "people") if getattr(embedded, name)
        ]
        companion = companion._replace(**dict.fromkeys(overridden_fields))
    for names in (POSITION_FIELDS, PLACE_FIELDS):
        companion = _clear_if_embedded(companion, embedded, names)
    metadata = coalesce_fields(sidecars.values())
    keywords = metadata.keywords
    has_raw_sidecar_keywords = any(
        sidecar.keywords is not None and get_lowercase_stem(name) != shot.file.name.lower()
        for name, sidecar in sidecars.items()
    )
    if companion.keywords and not has_raw_sidecar_keywords:
        picture_keywords = embedded.keywords if keywords is None else keywords
        keywords = _join_keywords([picture_keywords, companion.keywords])
    return coalesce_fields([metadata, companion])._replace(keywords=keywords)


def add_takeout_metadata(metadata: Metadata, embedded: Metadata, takeout: Metadata) -> Metadata:
    """Return the sidecars' `metadata`, with the values of `takeout` that it and `embedded` lack."""
    for names in (POSITION_FIELDS, ("caption",), ("people",)):
        takeout = _clear_if_embedded(takeout, embedded, names)
    return coalesce_fields([metadata, takeout])


def coalesce_fields(records: Iterable[Metadata]) -> Metadata:
    """Take each field from the first record in which it is not None."""
    columns = zip(*records, Metadata(), strict=True)
    return Metadata._make(
        next((value for value in column if value is not None), None) for column in columns
    )


def merge_copies(copies: list[Metadata]) -> Metadata:
    """Merge the metadata of one picture's files: all keywords and people, the highest rating.

    Each other field comes from the first of `copies` that has it.
    """
    rating = max((copy.rating for copy in copies if copy.rating is not None), default=None)
    keywords = _join_keywords([copy.keywords for copy in copies])
    people = _join_keywords([copy.people for copy in copies])
    return coalesce_fields(copies)._replace(keywords=keywords, people=people, rating=rating)


def _clear_if_embedded(metadata: Metadata, embedded: Metadata, names: Sequence[str]) -> Metadata:
    """Return `metadata` without the fields `names` if `embedded` has a value for any of them."""
    if any(getattr(embedded, name) is not None for name in names):
        return metadata._replace(**dict.fromkeys(names))
    return metadata


def _join_keywords(texts: list[str | None]) -> str | None:
    """Return the case-insensitive union of the keyword lists `texts`, or None if all are None."""
    if all(text is None for text in texts):
        return None
    return join_keywords(filter(None, texts))
