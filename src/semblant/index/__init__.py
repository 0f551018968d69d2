"""Maximum inner product search over arbitrary vectors. A vector's id is its row number."""

import inspect
import os
import pkgutil
from typing import Any

from numpy.typing import ArrayLike

from semblant.common.array_file import NamedArrays, map_arrays
from semblant.common.paths import parse_user_path
from semblant.errors import InputError
from semblant.index.base import INDEX_FORMAT_VERSION, VectorIndex
from semblant.index.rows import validate_vectors
from semblant.index.validation import check_array_specs

__all__ = ["KINDS", "VectorIndex", "build", "load"]

_CLASS_PATHS = {  # relative to this package; a class is imported on first use
    "auto": "auto.index:AutoIndex",
    "exact": "base:VectorIndex",
    "c-tree": "papers.c_tree:CTree",
    "ic-tree": "papers.c_tree:ICTree",
    "gp-tree": "papers.gp_tree:GPTree",
    "gp-graph": "papers.gp_graph:GPGraph",
    "k-means": "papers.k_means:KMeans",
    "ksh": "papers.ksh:KernelHashing",
    "lsh": "papers.hashing:RandomHashing",
}
KINDS = tuple(_CLASS_PATHS)


def build(
    kind: str, vectors: ArrayLike, sample_queries: ArrayLike | None = None, **options: Any
) -> VectorIndex:
    """Return an index of `kind`, one of `KINDS`, that contains a float32 copy of `vectors`.

    `options` go to the constructor of that kind. Only `auto` is fitted to `sample_queries`. Raise
    an InputError for an unknown kind or option, or for invalid vectors.
    """
    default_options = get_default_options(kind)
    rows = validate_vectors(vectors)
    dimensions = rows.shape[1]
    if unknown_options := options.keys() - default_options:
        accepted = ", ".join(default_options) or "none"
        raise InputError(f"{kind} has no option {unknown_options.pop()!r}. It has: {accepted}.")
    if sample_queries is not None:
        sample_queries = validate_vectors(sample_queries, dimensions)
        if "sample_queries" in default_options:
            options["sample_queries"] = sample_queries
    index = _import_index_class(kind)(dimensions, **options)
    index.add(rows)
    return index


def load(path: str | os.PathLike[str]) -> VectorIndex:
    """Return the index that `VectorIndex.save` wrote to `path`. Its vectors are memory-mapped.

    Raise an InputError if the file is missing, corrupt or of another format version.
    """
    try:
        return deserialize_index(map_arrays(parse_user_path(path)))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load an index from {path}: {error}") from error


def deserialize_index(arrays: NamedArrays) -> VectorIndex:
    """Return the index that `VectorIndex.to_arrays` stored in `arrays`, or raise a ValueError."""
    check_array_specs(arrays, {"format": ("i", 0), "kind": ("U", 0)})
    if arrays["format"] != INDEX_FORMAT_VERSION:
        raise ValueError(
            f"its format is {arrays['format']}, and this version of Semblant supports "
            f"{INDEX_FORMAT_VERSION}"
        )
    kind = str(arrays["kind"])
    if kind not in KINDS:
        raise ValueError(f"its kind is {kind!r:.40}, which is not one of {', '.join(KINDS)}")
    return _import_index_class(kind).from_arrays(arrays)


def get_default_options(kind: str) -> dict[str, Any]:
    """Return the options that `build` accepts for `kind`, with their default values.

    They are the constructor's parameters after `dimensions`, so those names are public. Raise an
    InputError if `kind` is not in `KINDS`.
    """
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"There is no index of the kind {kind!r:.40}. Choose {', '.join(KINDS)}.")
    _, *parameters = inspect.signature(_import_index_class(kind)).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters}


def _import_index_class(kind: str) -> type[VectorIndex]:
    index_class: type[VectorIndex] = pkgutil.resolve_name(f"{__name__}.{_CLASS_PATHS[kind]}")
    return index_class
