"""Show pictures in the terminal, with kitty's graphics protocol or iTerm2's."""

import base64
import io
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

_IMAGE_ROW_COUNT = 8
_KITTY_CHUNK_SIZE = 4096  # the maximum that the protocol allows


def get_inline_image_encoder() -> Callable[["Image"], str] | None:
    """Return a function from an image to this terminal's escape codes; None if unsupported."""
    terminal = os.environ.get("TERM", "")
    program = os.environ.get("TERM_PROGRAM", "")
    if not sys.stdout.isatty() or "TMUX" in os.environ or terminal.startswith(("screen", "tmux")):
        return None
    if terminal in ("xterm-kitty", "xterm-ghostty") or program == "ghostty":
        return _encode_for_kitty
    if program in ("iTerm.app", "WezTerm", "mintty") or os.environ.get("LC_TERMINAL") == "iTerm2":
        return _encode_for_iterm
    return _encode_for_iterm if "KONSOLE_VERSION" in os.environ else None


def _encode_for_kitty(image: "Image") -> str:
    """Return the escape codes that show `image` in kitty, as a base64 PNG in chunks."""
    data = _encode_png_base64(image)
    codes = []
    for start in range(0, len(data), _KITTY_CHUNK_SIZE):
        control_keys = "" if start else f"a=T,f=100,q=2,r={_IMAGE_ROW_COUNT},"
        end = start + _KITTY_CHUNK_SIZE
        has_more = int(end < len(data))
        codes.append(f"\x1b_G{control_keys}m={has_more};{data[start:end]}\x1b\\")
    return "".join(codes)


def _encode_for_iterm(image: "Image") -> str:
    """Return the escape code that shows `image` in iTerm2, as a base64 PNG."""
    return f"\x1b]1337;File=inline=1;height={_IMAGE_ROW_COUNT}:{_encode_png_base64(image)}\a"


def _encode_png_base64(image: "Image") -> str:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return base64.b64encode(buffer.getvalue()).decode()
