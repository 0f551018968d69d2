"""Match paths against the user's exclusion patterns."""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Iterable


class ExclusionRules:
    """Glob patterns, from (root directory, pattern) pairs.

    A pattern matches a base name or a relative path below its root, case-insensitively.
    """

    def __init__(self, patterns: Iterable[tuple[bytes, bytes]] = ()) -> None:
        self._rules = [
            (os.path.join(root, b""), pattern, _compile_pattern(root, pattern))
            for root, pattern in patterns
        ]

    def __bool__(self) -> bool:
        return bool(self._rules)

    def match_path(self, path: bytes) -> bytes | None:
        """Return the first pattern that matches the absolute `path` itself, or None."""
        for root, pattern, regex in self._rules:
            if path.startswith(root):
                relative_path = _normalize_path(path[len(root) :])
                base_name = relative_path.rpartition("/")[2]
                if any(map(regex.match, (base_name, relative_path, f"/{relative_path}"))):
                    return pattern
        return None

    def match_path_or_ancestor(self, path: bytes) -> bytes | None:
        """Return a pattern that matches `path` or any of its ancestor directories, or None."""
        while self._rules and path != os.path.dirname(path):
            if pattern := self.match_path(path):
                return pattern
            path = os.path.dirname(path)
        return None


def _compile_pattern(root: bytes, pattern: bytes) -> re.Pattern[str]:
    """Compile a glob `pattern`. A leading `root` or "./" anchors it at the root directory."""
    text = _normalize_path(pattern).rstrip("/")
    for prefix in (_normalize_path(os.path.join(root, b"")), "./"):
        if text.startswith(prefix):
            text = f"/{text.removeprefix(prefix)}"
    # A name with brackets also matches literally.
    return re.compile(rf"{re.escape(text)}\Z|{fnmatch.translate(text)}")


def _normalize_path(path: bytes) -> str:
    """Return `path` as case-folded NFC text with forward slashes."""
    return unicodedata.normalize("NFC", os.fsdecode(path).replace(os.sep, "/")).casefold()
