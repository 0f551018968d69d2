"""Parse the start of a JPEG XL codestream (ISO/IEC 18181-1), without a codec."""

from typing import NamedTuple

CODESTREAM_SIGNATURE = b"\xff\x0a"
JPEG_XL_SIGNATURES = (CODESTREAM_SIGNATURE, b"\0\0\0\x0cJXL ")

_ASPECT_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_FIRST_AXIS_SWAPPING_ORIENTATION = 5
_ALPHA_CHANNEL_TYPE = 0

# A field is one of four (offset, bit count) pairs, which its first two bits select.
_Encoding = tuple[tuple[int, int], ...]
_SIDE = ((1, 9), (1, 13), (1, 18), (1, 30))
_SAMPLE_BITS = ((0, 0), (0, 0), (0, 0), (1, 6))  # only its length matters here
_CHANNEL_COUNT = ((0, 0), (1, 0), (2, 4), (1, 12))
_CHANNEL_TYPE = ((0, 0), (1, 0), (2, 4), (18, 6))
_DIMENSION_SHIFT = ((0, 0), (3, 0), (4, 0), (1, 3))
_NAME_LENGTH = ((0, 0), (0, 4), (16, 5), (48, 10))


class CodestreamHeader(NamedTuple):
    width: int  # upright
    height: int
    may_be_animated: bool = False
    is_premultiplied: bool = False  # by its alpha channel; not read if it `may_be_animated`


class _BitReader:
    """Reads fields from the least significant bit on. Raises ValueError at the end of `data`."""

    def __init__(self, data: bytes) -> None:
        self._bits = int.from_bytes(data, "little")
        self._remaining_count = 8 * len(data)

    def read_bits(self, count: int) -> int:
        self._remaining_count -= count
        if self._remaining_count < 0:
            raise ValueError("the JPEG XL header is truncated")
        self._bits, value = divmod(self._bits, 1 << count)
        return value

    def read_field(self, encoding: _Encoding) -> int:
        offset, bit_count = encoding[self.read_bits(2)]
        return offset + self.read_bits(bit_count)


def parse_header(codestream: bytes) -> CodestreamHeader:
    """Parse the first bytes of `codestream`. Raises ValueError if they are invalid."""
    if not codestream.startswith(CODESTREAM_SIGNATURE):
        raise ValueError("the JPEG XL codestream is missing")
    reader = _BitReader(codestream[len(CODESTREAM_SIGNATURE) :])
    width, height = _read_size(reader)
    has_default_metadata = reader.read_bits(1)
    if has_default_metadata:
        return CodestreamHeader(width, height)
    has_extra_fields = reader.read_bits(1)
    if has_extra_fields:
        orientation = 1 + reader.read_bits(3)
        if orientation >= _FIRST_AXIS_SWAPPING_ORIENTATION:
            width, height = height, width
        has_intrinsic_size = reader.read_bits(1)
        if has_intrinsic_size:
            _read_size(reader)
        has_preview_or_animation = reader.read_bits(2)
        if has_preview_or_animation:
            return CodestreamHeader(width, height, may_be_animated=True)
    _skip_bit_depth(reader)
    reader.read_bits(1)  # whether 16-bit buffers suffice
    return CodestreamHeader(width, height, is_premultiplied=_read_is_premultiplied(reader))


def _read_size(reader: _BitReader) -> tuple[int, int]:
    """Read a stored (width, height)."""
    is_small = reader.read_bits(1)

    def read_side() -> int:
        return 8 * (reader.read_bits(5) + 1) if is_small else reader.read_field(_SIDE)

    height = read_side()
    ratio_code = reader.read_bits(3)
    if not ratio_code:
        return read_side(), height
    numerator, denominator = _ASPECT_RATIOS[ratio_code - 1]
    return height * numerator // denominator, height


def _skip_bit_depth(reader: _BitReader) -> None:
    is_float = reader.read_bits(1)
    reader.read_field(_SAMPLE_BITS)
    if is_float:
        reader.read_bits(4)  # the exponent's length


def _read_is_premultiplied(reader: _BitReader) -> bool:
    """Read the extra channels, and return whether the first is a premultiplied alpha channel."""
    if not reader.read_field(_CHANNEL_COUNT):
        return False
    is_default_alpha = reader.read_bits(1)
    if is_default_alpha or reader.read_field(_CHANNEL_TYPE) != _ALPHA_CHANNEL_TYPE:
        return False
    _skip_bit_depth(reader)
    reader.read_field(_DIMENSION_SHIFT)
    reader.read_bits(8 * reader.read_field(_NAME_LENGTH))
    return bool(reader.read_bits(1))
