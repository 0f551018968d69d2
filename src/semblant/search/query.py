"""Validate and normalize the arguments of a search."""

import math
import numbers
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np

from semblant.common.paths import parse_user_path
from semblant.datatypes.box import Box
from semblant.datatypes.hits import Hit
from semblant.errors import InputError
from semblant.papers.registry import load_paper_system

if TYPE_CHECKING:
    from semblant.common.arrays import Floats
    from semblant.media.decode import PictureSource

Example: TypeAlias = "PictureSource | Hit | int | Floats"  # an array is a unit vector

MAX_QUERY_TEXT_LENGTH = 10_000  # characters
MAX_FEEDBACK_PICTURES = 1000
SORT_ORDERS = ("relevance", "date")  # any other value names fields

_QUOTED_TEXT_PATTERN = re.compile(r'\s*["“„«]([^"“”«»]+)["”“»]\s*')


@dataclass(frozen=True)
class SearchQuery:
    """The validated arguments of `Library.search`, under the same names."""

    text: str | None
    like: "tuple[Example, ...] | None"
    box: Box | None
    where: str | None
    relevant: tuple[Path | Hit | int, ...]
    irrelevant: tuple[Path | Hit | int, ...]
    limit: int | None
    offset: int
    sort: str
    cutoff: bool
    exact: bool
    method: str
    literal: bool
    time: float | None = None
    unsure: bool = False


def build_search_query(
    text: object,
    like: object,
    box: Sequence[float] | None,
    where: object,
    relevant: object,
    irrelevant: object,
    limit: int | None,
    offset: int,
    sort: str,
    cutoff: bool,
    exact: bool,
    method: str,
    literal: bool = False,
    time: object = None,
    unsure: bool = False,
) -> SearchQuery:
    """Return the arguments of `Library.search` as a query. Raise `InputError` for invalid ones."""
    query_text = normalize_query_text(text)
    if query_text and (quoted_text := extract_quoted_text(query_text)) is not None:
        query_text = quoted_text or None
        literal = True
    if not isinstance(where, str | None):
        raise InputError('A condition is a string, such as "person >= 2 and not car".')
    where = where if where and where.strip() else None
    relevant_marks = _normalize_marks(relevant)
    irrelevant_marks = _normalize_marks(irrelevant)
    if len(relevant_marks) + len(irrelevant_marks) > MAX_FEEDBACK_PICTURES:
        raise InputError(f"More pictures are marked than the limit of {MAX_FEEDBACK_PICTURES:,}.")
    has_example = like is not None or bool(relevant_marks)
    if load_paper_system(method) and (query_text is not None or not has_example):
        raise InputError(
            f"The method {method} compares pictures, so it needs an example and takes no words. "
            "The default method takes words, and a condition alone."
        )
    if not isinstance(sort, str):
        raise InputError(f"`sort=` must be a string, such as 'date' or '-width', got {sort!r:.40}.")
    if query_text is None and where is None and not has_example and sort == "relevance":
        raise InputError("Say what to look for: some words, an example picture or a condition.")
    if box is not None and like is None:
        raise InputError("A box marks a part of an example picture, so give that picture too.")
    if time is not None and like is None:
        raise InputError("`time=` selects a frame of an example video, so it requires `like=`.")
    for name, value in (("limit", 0 if limit is None else limit), ("offset", offset)):
        if not isinstance(value, numbers.Integral) or value < 0:
            raise InputError(f"The {name} must be a whole number, 0 or more, and not {value!r}.")
    examples = None if like is None else normalize_examples(like)
    is_one_picture = examples and len(examples) == 1 and not isinstance(examples[0], np.ndarray)
    needs_one_picture = box is not None or time is not None or load_paper_system(method)
    if examples and needs_one_picture and not is_one_picture:
        raise InputError("`box=`, `time=` and `method=` require one picture as `like=`.")
    return SearchQuery(
        text=query_text,
        like=examples,
        box=None if box is None else normalize_box(box),
        where=where,
        relevant=relevant_marks,
        irrelevant=irrelevant_marks,
        limit=limit,
        offset=offset,
        sort=sort,
        cutoff=cutoff,
        exact=exact,
        method=method,
        literal=literal,
        time=normalize_time(time),
        unsure=unsure,
    )


def normalize_query_text(text: object) -> str | None:
    """Return `text` in NFC with its whitespace collapsed, or None if it is None or blank.

    Raise `InputError` if `text` is not a string, or is too long.
    """
    if text is None:
        return None
    if not isinstance(text, str):
        raise InputError("The words must be a string. To search by a picture, pass it as like.")
    if len(text) > MAX_QUERY_TEXT_LENGTH:
        raise InputError(
            f"The text is longer than the limit of {MAX_QUERY_TEXT_LENGTH:,} characters."
        )
    # An extra space or a decomposed accent would change the tokens.
    text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    return " ".join(text.split()) or None


def extract_quoted_text(text: str) -> str | None:
    """Return the stripped content of `text` if all of it is in quotation marks, or else None."""
    match = _QUOTED_TEXT_PATTERN.fullmatch(text)
    return match[1].strip() if match else None


def normalize_picture_argument(like: object) -> "PictureSource | Hit | int":
    """Return `like` as a `Path`, bytes, a PIL image, a hit or an id, or raise `InputError`."""
    if isinstance(like, bytes | Hit):
        return like
    if _is_picture_id(like):
        return int(cast(int, like))
    if isinstance(like, str | os.PathLike):
        return parse_user_path(like)
    if isinstance(like, np.ndarray):
        from semblant.media.pixel_arrays import convert_pixel_array

        return convert_pixel_array(like)
    from PIL.Image import Image

    if not isinstance(like, Image):
        raise InputError(
            f"A picture is a path, bytes, a PIL image, an array, a hit or an id, "
            f"not {type(like).__name__}."
        )
    return like


def normalize_time(time: object) -> float | None:
    """Return `time` as seconds, or None. Raise `InputError` unless it is a non-negative number."""
    if time is None:
        return None
    if not isinstance(time, numbers.Real) or not 0 <= float(time) < math.inf:
        raise InputError(f"`time=` must be a number of seconds, 0 or more, got {time!r:.40}.")
    return float(time)


def normalize_examples(like: object) -> "tuple[Example, ...]":
    """Return the pictures or vectors of `like`. Raise `InputError` if one is invalid."""
    if isinstance(like, tuple) and len(like) == 1:  # as the command line passes it
        (like,) = like
    is_path = isinstance(like, str | Path) and not str(like).lower().endswith(".npy")
    if is_path or isinstance(like, bytes | Hit | int):
        return (normalize_picture_argument(like),)
    from semblant.search.example_input import split_examples

    return tuple(
        each
        if isinstance(each, np.ndarray) and each.ndim == 1
        else normalize_picture_argument(each)
        for each in split_examples(like)
    )


def _normalize_marks(argument: object) -> tuple[Path | Hit | int, ...]:
    """Return the distinct pictures of `argument`: None, or one or many paths, hits or ids."""
    if argument is None:
        return ()
    is_collection = isinstance(argument, Iterable) and not isinstance(argument, str | bytes)
    marks = list(cast(Iterable[object], argument)) if is_collection else [argument]
    for mark in marks:
        if not (isinstance(mark, str | os.PathLike | Hit) or _is_picture_id(mark)):
            raise InputError(f"A mark is a hit or its path or id, and not {mark!r:.40}.")
    pictures = (cast(Path | Hit | int, normalize_picture_argument(mark)) for mark in marks)
    return tuple(dict.fromkeys(pictures))


def _is_picture_id(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def normalize_box(box: Sequence[float]) -> Box:
    """Return `box` rounded outward to whole pixels. Raise `InputError` if it is invalid."""
    try:
        left, top, right, bottom = box
        pixel_box = Box(math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"A box is four numbers: left, top, right, bottom. Got {box!r}."
        ) from error
    if pixel_box == (0, 0, 1, 1) and tuple(box) != (0, 0, 1, 1):
        raise InputError("A box is in pixels, not in fractions of the picture.")
    return pixel_box
