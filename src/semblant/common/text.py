"""Escape users' text for printing, and serialize results as JSON."""

import json
import re
from pathlib import Path
from typing import Any

# Control characters, line separators, bidirectional controls, and surrogates for non-UTF-8 bytes.
_UNSAFE_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(value: object) -> str:
    """Return `str(value)` with Python's escapes for control characters and surrogates.

    A printed file name then cannot move the cursor, start a line or reverse the text.
    """
    return _UNSAFE_PATTERN.sub(lambda match: ascii(match[0])[1:-1], str(value))


def serialize_json(value: object) -> str:
    """Return `value` as JSON. Paths become strings; other objects give their public attributes."""

    def convert_object(item: Any) -> object:
        if isinstance(item, Path):
            return str(item)
        return {name: member for name, member in vars(item).items() if not name.startswith("_")}

    return json.dumps(value, default=convert_object)
