"""Define and validate the options of one `index` run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from semblant.errors import InputError

MAX_SHARD_COUNT = 1024

_READER_OPTIONS_BY_PATH_OPTION = {
    "labels": ("layout", "column"),
    "metadata": ("key", "dates", "decimal"),
}


@dataclass(frozen=True)
class IndexOptions:
    """Hold the keyword arguments of `Library.index`. Invalid values raise `InputError`."""

    objects: bool | Literal["all"] = True  # "all" also runs the detector on labelled pictures
    text: bool | Literal["all"] = True  # "all" also reads the pictures that the gate rejects
    videos: bool = True  # False passes over new videos
    fast: bool = False  # stores drafts, which a later run without it replaces
    method: str = "default"
    labels: Path | None = None
    layout: str | None = None
    column: str | None = None
    metadata: Path | None = None
    key: str | None = None
    dates: str | None = None
    decimal: str | None = None
    exclude: Sequence[str] = ()
    ray: str | None = None
    encoding: str | None = None  # of label tables and catalogues
    faces: bool | None = None  # None keeps the library's setting
    shards: int | None = None  # None keeps the library's count
    device: str | None = None  # None selects a GPU if there is one

    def __post_init__(self) -> None:
        for name, value in (("objects", self.objects), ("text", self.text)):
            if value not in (True, False, "all"):
                raise InputError(f'{name} must be True, False or "all", got {value!r}.')
        if self.faces not in (True, False, None):
            raise InputError(f"faces must be True, False or None, got {self.faces!r}.")
        for name, value in (("videos", self.videos), ("fast", self.fast)):
            if value not in (True, False):
                raise InputError(f"{name} must be True or False, got {value!r}.")
        if self.fast and self.method != "default":
            raise InputError("`fast=True` cannot be combined with `method=`.")
        if not all(isinstance(pattern, str) and "\0" not in pattern for pattern in self.exclude):
            raise InputError(f'exclude takes patterns such as "*.png", got {self.exclude!r}.')
        if self.ray is not None and not re.fullmatch(r"local|auto|[^/]+:\d{1,5}", str(self.ray)):
            raise InputError(f"`ray=` takes local, auto or the head's HOST:PORT, not {self.ray!r}.")
        if self.shards is not None and (
            type(self.shards) is not int or not 1 <= self.shards <= MAX_SHARD_COUNT
        ):
            raise InputError(
                f"`shards=` must be a whole number from 1 to {MAX_SHARD_COUNT:,}, "
                f"got {self.shards!r:.40}."
            )
        if self.encoding is not None:
            from semblant.exchange.parsing.text import resolve_encoding

            resolve_encoding(self.encoding)
            if not (self.labels or self.metadata):
                raise InputError("`encoding=` requires `labels=` or `metadata=`.")
        for path_option, reader_options in _READER_OPTIONS_BY_PATH_OPTION.items():
            path = getattr(self, path_option)
            if path and not path.exists():
                raise InputError(f"The path of `{path_option}=` does not exist: {path}")
            for option in reader_options:
                if not path and getattr(self, option) is not None:
                    raise InputError(f"`{option}=` requires `{path_option}=`.")
