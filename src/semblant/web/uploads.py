"""Cache uploaded example pictures. Once received, they are stored only in memory."""

import hashlib
import threading
from collections import OrderedDict

from semblant.errors import NotFoundError
from semblant.web.guard import MAX_UPLOAD_BYTES

_MAX_UPLOAD_COUNT = 64
_MAX_CACHE_BYTES = 2 * MAX_UPLOAD_BYTES


class UploadCache:
    """Store uploads in a thread-safe LRU cache, limited by count and by total size."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._uploads = OrderedDict[str, bytes]()

    def add_upload(self, data: bytes) -> str:
        """Store `data` and return its id, evicting the least recently used uploads if needed."""
        upload_id = f"u{hashlib.sha256(data).hexdigest()[:24]}"
        with self._lock:
            self._uploads[upload_id] = data
            self._uploads.move_to_end(upload_id)
            while (
                len(self._uploads) > _MAX_UPLOAD_COUNT
                or sum(map(len, self._uploads.values())) > _MAX_CACHE_BYTES
            ):
                self._uploads.popitem(last=False)
        return upload_id

    def resolve_picture(self, name: str) -> int | bytes:
        """Return the library picture id if `name` is decimal, or else the upload's bytes.

        Raise `NotFoundError` if the upload is not in the cache.
        """
        if name.isdecimal():
            return int(name)
        with self._lock:
            if name not in self._uploads:
                raise NotFoundError("That uploaded picture is no longer kept. Send it again.")
            self._uploads.move_to_end(name)
            return self._uploads[name]
