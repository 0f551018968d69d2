"""Validation of the arrays in an index file."""

from collections.abc import Mapping

from semblant.common.array_file import NamedArrays

ArraySpec = tuple[str, int]
"""The accepted values of `dtype.kind`, and the expected `ndim`."""


def check_array_specs(arrays: NamedArrays, specs: Mapping[str, ArraySpec]) -> None:
    """Raise a ValueError if an array named in `specs` is missing or does not match its spec."""
    for name, (dtype_kinds, ndim) in specs.items():
        if name not in arrays:
            raise ValueError(f"it has no array named {name}")
        array = arrays[name]
        require_valid_array(array.dtype.kind in dtype_kinds and array.ndim == ndim, name)


def require_valid_array(is_valid: object, name: str) -> None:
    """Raise a ValueError that reports the array `name` as corrupt, unless `is_valid` is true."""
    if not is_valid:
        raise ValueError(f"its array named {name} is corrupt")
