"""Read the per-picture resource limits, which environment variables override."""

import os
from functools import lru_cache
from typing import NamedTuple

from semblant.errors import InputError

DEFAULT_LIMIT_VARIABLES = {
    "SEMBLANT_MAX_MEGAPIXELS": "500",
    "SEMBLANT_MAX_GIGABYTES": "2",
    "SEMBLANT_DECODER_SECONDS": "30",
}


class Limits(NamedTuple):
    """The maximum pixel count, file size and decoding time of one picture."""

    megapixels: float
    gigabytes: float
    seconds: float  # the decoder's base timeout; a large file gets more


def get_limit_variables() -> dict[str, str]:
    """Return the text of each limit's environment variable, or its default if unset or empty."""
    return {
        name: os.environ.get(name) or default for name, default in DEFAULT_LIMIT_VARIABLES.items()
    }


def get_limits() -> Limits:
    """Return the current limits. Raises InputError if an environment variable is invalid."""
    return Limits(*map(_parse_limit, DEFAULT_LIMIT_VARIABLES, get_limit_variables().values()))


@lru_cache(8)
def _parse_limit(name: str, text: str) -> float:
    """Parse `text`, the value of the variable `name`, as a decimal above 0 and below 1e6."""
    if not text.strip().replace(".", "", 1).isdecimal() or not 0 < float(text) < 1e6:
        raise InputError(
            f"{name} must be a number above 0 and below 1000000, "
            f"such as {DEFAULT_LIMIT_VARIABLES[name]}: {text!r}."
        )
    return float(text)
