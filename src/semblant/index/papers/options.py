"""Validation of options. Each function returns a built-in type, which JSON can serialize."""

import math
from numbers import Integral, Real

from semblant.errors import InputError


def validate_integer_option(
    name: str, value: object, minimum: int, maximum: float = math.inf
) -> int:
    """Return `value` as an int within the inclusive bounds, or raise an InputError for `name`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not minimum <= int(value) <= maximum
    ):
        bounds = f"{minimum} or more" if maximum == math.inf else f"from {minimum} to {maximum}"
        raise InputError(f"{name} must be an integer, {bounds}, and not {value!r}.")
    return int(value)


def validate_number_option(name: str, value: object, minimum: float, maximum: float) -> float:
    """Return `value` as a float within the inclusive bounds, or raise an InputError for `name`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not minimum <= float(value) <= maximum
    ):
        raise InputError(f"{name} must be a number from {minimum} to {maximum}, and not {value!r}.")
    return float(value)


def validate_distance_option(name: str, value: object) -> float | None:
    """Return `value` as a non-negative float or None, or raise an InputError for `name`."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Real) or not float(value) >= 0:
        raise InputError(f"{name} must be a distance, 0 or more, or None, and not {value!r}.")
    return float(value)


def validate_choice_option(name: str, value: object, choices: tuple[str, ...]) -> str:
    """Return `value` if it is one of `choices`, or raise an InputError for `name`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(
            f"{name} must be {', '.join(choices[:-1])} or {choices[-1]}, and not {value!r}."
        )
    return value
