"""Recognize the directories that an application manages: its library bundles, previews and caches.

All rules match path components, in any letter case, without accessing the file system.
"""

import os
import re

_ORIGINALS = rb"originals|masters"

# For each kind of bundle: its name, and the only subdirectories that contain originals.
_BUNDLES = (
    (rb"[^/]*\.(photos|photo|migratedphoto|ap|migratedap)library", _ORIGINALS),  # Photos, Aperture
    (rb"iphoto library", _ORIGINALS),
    (rb"photo booth library", rb"originals|pictures"),
    (rb"[^/]*\.cocatalog", _ORIGINALS),  # Capture One
)
# These keep their originals deeper down, so `_CACHE_PATHS` lists their caches instead.
_NESTED_BUNDLES = rb"[^/]*\.(lrlibrary|fcpbundle|imovielibrary)"

# Regular expressions for the last components of a cache directory's path.
_CACHE_PATHS = (
    *(rb"%b/(?!(%b)\Z)[^/]+" % bundle for bundle in _BUNDLES),
    rb"[^/]*\.(lrdata|lrcat-data)",  # Lightroom Classic
    rb"[^/]*\.lrlibrary/[^/]+/(?!originals\Z)[^/]+",  # Lightroom
    rb"[^/]*\.(fcpbundle|imovielibrary)/[^/]+/(?!original media\Z)[^/]+",
    rb"captureone/(cache|settings\d*)",  # Capture One sessions
    rb"adobe/(bridge[^/]*|cameraraw)/cache\d*",
    rb"luminar[^/]*/(previewcache|cachedocuments)",
    rb"perfectbrowsecache",  # ON1
    rb"generated images\.bundle",  # Mylio
    rb"ipod photo cache",
    rb"appdata_[0-9a-z]+/preview",  # Nextcloud
    rb"immich[^/]*/((library|upload|data)/)?(thumbs|encoded-video)",
    rb"(photoprism[^/]*|storage)/cache/thumbnails",  # PhotoPrism
    rb"plex media server/(cache|media|metadata)",
    rb"[^/]*\.app/contents",  # icons of a macOS application
    rb"library/caches",  # macOS
    rb"appdata/local/(?!temp/)(.*/)?[^/]*cache",  # Windows
)

_CACHE_PATTERN = re.compile(rb"/(%b)\Z" % b"|".join(_CACHE_PATHS), re.DOTALL)
_BUNDLE_PATTERN = re.compile(
    b"|".join([_NESTED_BUNDLES, *(name for name, _ in _BUNDLES)]), re.DOTALL
)


def is_application_cache(directory: bytes) -> bool:
    """Return whether the absolute path `directory` is the root of a tree of derived images."""
    return _CACHE_PATTERN.search(_normalize_path(directory)) is not None


def is_in_application_bundle(path: bytes) -> bool:
    """Return whether an application manages the file at the absolute `path`.

    Deleting such a file outside the application can damage the application's library.
    """
    directory = os.path.dirname(path)
    while name := os.path.basename(directory):
        if _BUNDLE_PATTERN.fullmatch(name.lower()) or is_application_cache(directory):
            return True
        directory = os.path.dirname(directory)
    return False


def _normalize_path(path: bytes) -> bytes:
    """Return `path` in lower case, with forward slashes."""
    return path.replace(os.fsencode(os.sep), b"/").lower()
