"""Shared parts of the tests of text in pictures."""

from PIL import Image, ImageDraw, ImageFont

from semblant.datatypes.box import Box
from semblant.datatypes.text_line import TextLine
from semblant.ocr.reader import TextReader

LINE_HEIGHT = 20


def draw_lines(lines, size=(320, 96), font_size=22, top=8):
    image = Image.new("RGB", size, "white")
    font = ImageFont.load_default(font_size)
    ImageDraw.Draw(image).multiline_text((12, top), "\n".join(lines), "black", font, spacing=12)
    return image


def encode_text(text, colour="gray"):
    """Return an image whose last row of pixels has the bytes of `text`."""
    image = Image.new("RGB", (200, 150), colour)
    image.paste("white", (170, 0, 200, 150))  # the sampler of videos skips frames of one colour
    encoded_text = text.encode().ljust(600, b"\0")
    image.paste(Image.frombytes("RGB", (200, 1), encoded_text), (0, 149))
    return image


def write_encoded_text(path, text, **save_options):
    path.parent.mkdir(parents=True, exist_ok=True)
    encode_text(text).save(path, "PNG", **save_options)
    return path


def use_instant_reader(monkeypatch):
    """Replace the OCR models by a reader of `encode_text`'s images."""

    def read_lines(self, image, original_size):
        text = image.crop((0, 149, 200, 150)).tobytes().rstrip(b"\0").decode()
        return [TextLine(line, get_line_box(index)) for index, line in enumerate(text.splitlines())]

    monkeypatch.setattr(TextReader, "read_lines", read_lines)


def get_line_box(index):
    return Box(0, index * LINE_HEIGHT, 200, (index + 1) * LINE_HEIGHT)
