"""From compressed or decoded pictures to upright sRGB tensors on the device."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from semblant.common.arrays import Array
from semblant.media.colour import convert_to_srgb
from semblant.media.decode import DecodedPicture
from semblant.media.jpeg import BaselineJpeg

PixelSource = DecodedPicture | BaselineJpeg

_DECODE_BATCH_PIXELS = 400_000_000
_GROUP_PIXELS = 50_000_000  # 600 MB in float32
_LOOKUP_LEVELS = np.arange(0, 256, 5, dtype=np.uint8)
_IDENTITY_TOLERANCE = 1  # a profile that moves no colour by more levels than this is sRGB

# For each EXIF orientation: whether to swap the axes, and the axes to reverse after that.
_ORIENTATIONS = {
    2: (False, [3]),
    3: (False, [2, 3]),
    4: (False, [2]),
    5: (True, []),
    6: (True, [3]),
    7: (True, [2, 3]),
    8: (True, [2]),
}


class DeviceDecodeError(RuntimeError):
    """The device's JPEG decoder refused a batch. libjpeg may still read its files."""


def load_pixel_groups(
    sources: Sequence[PixelSource], min_side: int, device: torch.device
) -> Iterator[tuple[list[int], Array]]:
    """Yield indices into `sources`, with their pictures as floats (pictures, 3, height, width).

    As in `media.decode`, a picture is reduced to about twice `min_side`, turned upright and
    converted to sRGB. Each group has one shape, and the groups are not in the order of `sources`.
    Raise `DeviceDecodeError` if the device cannot decode a JPEG.
    """
    for indices in _split_by_pixel_count(sources):
        tensors = _decode_pictures([sources[index] for index in indices], device)
        groups = defaultdict(list)
        for index, tensor in zip(indices, tensors, strict=True):
            groups[tensor.shape, *_get_transforms(sources[index])].append((index, tensor))
        for ((_, height, width), orientation, icc_profile), members in groups.items():
            group_size = max(1, _GROUP_PIXELS // (height * width))
            for start in range(0, len(members), group_size):
                member_indices, images = zip(*members[start : start + group_size], strict=True)
                pixels = torch.stack(images).float()
                if (factor := min(height, width) // (2 * min_side)) > 1:
                    pixels = functional.avg_pool2d(pixels, factor, ceil_mode=True)
                pixels = _convert_to_srgb(_apply_orientation(pixels, orientation), icc_profile)
                yield list(member_indices), pixels


def resize_pixels(pixels: Array, width: int, height: int, mode: str = "bilinear") -> Array:
    """Resize a group from `load_pixel_groups` with Pillow's filter, and round it to bytes."""
    resized = functional.interpolate(pixels, (height, width), mode=mode, antialias=True)
    return resized.round_().clamp_(0, 255).to(torch.uint8)


def shrink_squares(pixels: Array, side: int, resampling: Image.Resampling) -> Array:
    """Resize square pictures with any of Pillow's filters, to bytes (pictures, side, side, 3)."""
    identity = Image.fromarray(np.eye(pixels.shape[2], dtype=np.float32))
    weights = np.array(identity.resize((identity.width, side), resampling))
    matrix = torch.from_numpy(weights).to(pixels.device)
    resized = matrix @ (pixels.float() @ matrix.T)
    return resized.round_().clamp_(0, 255).to(torch.uint8).permute(0, 2, 3, 1).contiguous()


def _get_transforms(source: PixelSource) -> tuple[int, bytes | None]:
    """Return the orientation and the ICC profile that are still to be applied."""
    if isinstance(source, DecodedPicture):
        return 1, None
    return source.orientation, source.icc_profile


def _split_by_pixel_count(sources: Sequence[PixelSource]) -> list[list[int]]:
    """Return the indices of `sources` in consecutive batches of about `_DECODE_BATCH_PIXELS`."""
    batches = defaultdict(list)
    pixel_count = 0
    for index, source in enumerate(sources):
        batches[pixel_count // _DECODE_BATCH_PIXELS].append(index)
        image = source.image if isinstance(source, DecodedPicture) else source
        pixel_count += image.width * image.height
    return list(batches.values())


def _decode_pictures(sources: Sequence[PixelSource], device: torch.device) -> list[Array]:
    """Return bytes (3, height, width) on `device` for each source."""
    jpegs = [source for source in sources if isinstance(source, BaselineJpeg)]
    decoded_jpegs = iter(_decode_jpegs(jpegs, device) if jpegs else ())
    return [
        torch.from_numpy(np.array(source.image)).to(device).permute(2, 0, 1)
        if isinstance(source, DecodedPicture)
        else next(decoded_jpegs)
        for source in sources
    ]


def _decode_jpegs(jpegs: Sequence[BaselineJpeg], device: torch.device) -> list[Array]:
    """Decode `jpegs` on `device` to RGB bytes (3, height, width), or raise `DeviceDecodeError`."""
    from torchvision import io

    streams = [torch.frombuffer(jpeg.data, dtype=torch.uint8) for jpeg in jpegs]
    if device.type == "cuda":
        # nvJPEG writes on a stream of its own, into memory that queued kernels may still read.
        torch.cuda.synchronize(device)
    try:
        return list(io.decode_jpeg(streams, io.ImageReadMode.RGB, device))
    except torch.OutOfMemoryError:
        raise
    except (RuntimeError, AttributeError) as error:  # torchvision 0.29 deprecates its decoder
        raise DeviceDecodeError(f"{device} cannot decode a batch of JPEG files: {error}") from error


def _apply_orientation(pixels: Array, orientation: int) -> Array:
    """Return `pixels` (pictures, 3, height, width) upright, given their EXIF `orientation`."""
    swaps_axes, reversed_axes = _ORIENTATIONS.get(orientation, (False, []))
    pixels = pixels.mT if swaps_axes else pixels
    return pixels.flip(reversed_axes) if reversed_axes else pixels


def _convert_to_srgb(pixels: Array, icc_profile: bytes | None) -> Array:
    """Return `pixels` converted from `icc_profile`, or unchanged if that is None or sRGB."""
    table = _build_colour_table(icc_profile, pixels.device) if icc_profile else None
    if table is None:
        return pixels
    coordinates = pixels.permute(0, 2, 3, 1)[None] / 127.5 - 1
    converted = functional.grid_sample(
        table, coordinates, padding_mode="border", align_corners=True
    )
    return converted[0].transpose(0, 1)


@lru_cache(16)
def _build_colour_table(icc_profile: bytes, device: torch.device) -> Array:
    """Return a lookup table (1, 3, blue, green, red) from `icc_profile` to sRGB, on `device`.

    Return None if the conversion changes no colour by more than `_IDENTITY_TOLERANCE`.
    """
    blue, green, red = np.meshgrid(*[_LOOKUP_LEVELS] * 3, indexing="ij")
    lattice = np.stack([red, green, blue], axis=-1)
    converted = convert_to_srgb(
        Image.fromarray(lattice.reshape(len(lattice), -1, 3)), icc_profile, None
    )
    table = np.asarray(converted, np.float32).reshape(lattice.shape)
    if np.abs(table - lattice).max() <= _IDENTITY_TOLERANCE:
        return None
    return torch.from_numpy(table).to(device).permute(3, 0, 1, 2)[None].contiguous()
