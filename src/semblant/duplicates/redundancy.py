"""Rank the near-identical pictures of a group, and find the redundant ones."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from semblant.duplicates.adjustments import NO_ADJUSTMENTS, Adjustments
from semblant.duplicates.alignment import Extent
from semblant.media.aliases import MTIME_TOLERANCE_SECONDS

EDGE_TOLERANCE = 0.012  # error of an aligned edge, as a fraction of the side
SCALE_TOLERANCE = 0.03  # relative error of a pixel density
MAX_RECOMPRESSED_SIZE_RATIO = 0.8  # frames of a burst are closer than this in file size
MAX_COMPARISON_COUNT = 16  # for each version, so that a time lapse takes linear time
# Error ratios were at most 0.89 for reduced copies of photographs, and at least 0.96 for enlarged.
MAX_REDUCTION_ERROR_RATIO = 0.8
MIN_ENLARGEMENT_ERROR_RATIO = 1.0


@dataclass(frozen=True)
class PictureVersion:
    """One picture of a group."""

    picture_id: int
    width: int
    height: int
    byte_count: int
    capture_time: str | None
    modification_time: float  # of its oldest file
    annotations: frozenset[tuple[str, object]]  # its rating, title, caption and keywords
    extent: Extent  # in a frame that the whole group shares
    is_protected: bool  # none of its files may be deleted, or be assumed to persist
    may_hold_more_data: bool  # than the picture that was compared: sensor data, layers, frames
    may_be_animated: bool
    adjustments: Adjustments = NO_ADJUSTMENTS  # relative to one picture of the group

    @property
    def pixel_density(self) -> tuple[float, float]:
        """Return the pixels per unit of the shared frame, horizontally and vertically."""
        return self.width / self.extent.width, self.height / self.extent.height


# `media.enlargement.compute_error_ratio` of a larger and a smaller version; NaN if unknown.
ErrorRatio = Callable[[PictureVersion, PictureVersion], float]


def rank_versions(
    versions: Sequence[PictureVersion], get_error_ratio: ErrorRatio
) -> list[PictureVersion]:
    """Return `versions` with the best first, and the rest by descending pixel count.

    The best is the largest uncropped version or, if that is an enlargement, its source. Having a
    capture time, then a larger file, breaks ties.
    """
    extents = [version.extent for version in versions]
    largest_extent = max(extents, key=lambda extent: extent.width * extent.height)
    ranked = sorted(
        versions,
        key=lambda version: (
            -version.width * version.height,
            version.capture_time is None,
            -version.byte_count,
            version.picture_id,
        ),
    )
    uncropped = [
        version
        for version in ranked
        if version.extent.contains_extent(largest_extent, EDGE_TOLERANCE)
    ]
    best = uncropped[0]
    for version in uncropped[1 : 1 + MAX_COMPARISON_COUNT]:
        if _is_enlargement(best, version, get_error_ratio):
            best = version
    return [best, *(version for version in ranked if version is not best)]


def find_redundant_ids(
    ranked_versions: Sequence[PictureVersion], get_error_ratio: ErrorRatio
) -> set[int]:
    """Return the ids of the versions that an earlier, retained version supersedes.

    `ranked_versions` is the result of `rank_versions`. A protected or possibly animated version
    supersedes no other.
    """
    redundant_ids = set()
    # A dated version needs an original with its capture time. The key None lists all originals.
    originals_by_time: dict[str | None, list[PictureVersion]] = defaultdict(list)
    for version in ranked_versions:
        originals = originals_by_time[version.capture_time][:MAX_COMPARISON_COUNT]
        if any(
            _is_superseded(version, original) and _is_derived(version, original, get_error_ratio)
            for original in originals
        ):
            redundant_ids.add(version.picture_id)
        elif not (version.is_protected or version.may_be_animated):
            for capture_time in {None, version.capture_time}:
                originals_by_time[capture_time].append(version)
    return redundant_ids


def _is_superseded(copy: PictureVersion, original: PictureVersion) -> bool:
    """Return whether `original` has all the content, resolution and annotations of `copy`.

    It is False if `copy` is stretched or slightly edited, or may be another shot of the same size
    and capture time.
    """
    if copy.may_hold_more_data or copy.may_be_animated or copy.annotations - original.annotations:
        return False
    if copy.adjustments.differs_from(original.adjustments):
        return False
    if not original.extent.contains_extent(copy.extent, EDGE_TOLERANCE):
        return False
    density_ratios = _get_density_ratios(copy, original)
    has_more_detail = max(density_ratios) > 1 + SCALE_TOLERANCE
    is_stretched = max(density_ratios) > min(density_ratios) * (1 + SCALE_TOLERANCE)
    # Capture times have a resolution of one second, and webcams and screenshots have none.
    may_be_another_shot = (
        (copy.width, copy.height) == (original.width, original.height)
        and copy.capture_time == original.capture_time
        and copy.byte_count > MAX_RECOMPRESSED_SIZE_RATIO * original.byte_count
    )
    return not (has_more_detail or is_stretched or may_be_another_shot)


def _is_derived(
    copy: PictureVersion, original: PictureVersion, get_error_ratio: ErrorRatio
) -> bool:
    """Return whether `copy` was evidently made from `original`, and not the reverse.

    It was if it lacks the capture time of `original`. Otherwise it must not be the older file, and
    if it is uncropped and smaller, `get_error_ratio` must indicate a reduction.
    """
    if _has_lost_capture_time(copy, original):
        return True
    if copy.modification_time < original.modification_time - MTIME_TOLERANCE_SECONDS:
        return False
    if not copy.extent.contains_extent(original.extent, EDGE_TOLERANCE):
        return True  # a crop
    if not _has_lower_density(copy, original):
        return copy.modification_time >= original.modification_time
    return get_error_ratio(original, copy) < MAX_REDUCTION_ERROR_RATIO


def _is_enlargement(
    version: PictureVersion, source: PictureVersion, get_error_ratio: ErrorRatio
) -> bool:
    """Return whether `version` was evidently made by upscaling `source`."""
    return (
        _has_lower_density(source, version)
        and not _has_lost_capture_time(source, version)
        # Sharpening raises the error ratio of a reduced copy, but such a copy is the newer file.
        and source.modification_time <= version.modification_time
        and get_error_ratio(version, source) > MIN_ENLARGEMENT_ERROR_RATIO
    )


def _has_lost_capture_time(copy: PictureVersion, original: PictureVersion) -> bool:
    return copy.capture_time is None and original.capture_time is not None


def _has_lower_density(version: PictureVersion, other: PictureVersion) -> bool:
    """Return whether `version` has a lower pixel density than `other` along either axis."""
    return min(_get_density_ratios(version, other)) < 1 - SCALE_TOLERANCE


def _get_density_ratios(version: PictureVersion, other: PictureVersion) -> list[float]:
    """Return the pixel density of `version` divided by that of `other`, for each axis."""
    return [
        density / other_density
        for density, other_density in zip(version.pixel_density, other.pixel_density, strict=True)
    ]
