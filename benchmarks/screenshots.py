"""Render screenshots and documents in many styles, with known text."""

import random
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter, ImageFont

from semblant.media.samples import list_sample_photographs

FONT_DIRECTORY = Path("/usr/share/fonts")

_WORDS = """meeting tomorrow please confirm your order total account settings network battery update
invoice payment delivery address thanks dinner ticket flight gate seat morning evening report budget
project password message contact privacy display sound storage general summary result the and for
with about from will have this that we you bonjour merci rendez-vous danke Straße morgen gracias
mañana número""".split()
_CODE_LINES = """def load_rows(path, limit=100):
    return [row for row in rows if row.id]
import json
if (count > 0) { total += price; }
SELECT name FROM users WHERE id = 7;
$ git commit -m "fix"
Error: connection refused (port 5432)""".splitlines()
_CJK_TEXT = "请确认您的订单明天上午开会设置网络密码付款地址谢谢東京駅でお待ちしていますメッセージ"
_CJK_FONT_NAMES = ("wqy", "cjk")
_PHONE_SIZES = (1170, 2532), (1080, 2400), (750, 1334)
_DESKTOP_SIZES = (1920, 1080), (1440, 900), (2560, 1440), (1024, 768)


class Page:
    """An image that is drawn with one font and one theme, both random."""

    def __init__(self, rng: random.Random, size: tuple[int, int], font_path: Path) -> None:
        self.rng = rng
        self._font_path = font_path
        self._is_cjk = any(name in font_path.name.lower() for name in _CJK_FONT_NAMES)
        is_dark = rng.random() < 0.35
        levels = (0, 45) if is_dark else (235, 255)
        self.image = Image.new("RGB", size, tuple(rng.randint(*levels) for _ in range(3)))
        self.width, self.height = size
        self.ink = (235, 235, 235) if is_dark else (20, 20, 20)
        self.panel = (60, 60, 66) if is_dark else (222, 224, 230)
        self.accent = tuple(rng.randint(30, 220) for _ in range(3))
        self.draw = ImageDraw.Draw(self.image)

    def write_words(self, x: float, y: float, size: int, word_count: int) -> None:
        if self._is_cjk:
            text = "".join(self.rng.choices(_CJK_TEXT, k=word_count * 2))
        else:
            text = " ".join(self.rng.choices(_WORDS, k=word_count)).capitalize()
        self.write_text(x, y, size, text)

    def write_text(self, x: float, y: float, size: int, text: str) -> None:
        self.draw.text((x, y), text, self.ink, _load_font(self._font_path, size))

    def paste_photograph(self, x: int, y: int, width: int, height: int) -> None:
        with Image.open(self.rng.choice(list_sample_photographs())) as photograph:
            self.image.paste(photograph.resize((width, height)), (x, y))


@cache
def _load_font(path: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)


def _draw_chat(page: Page) -> None:
    size = page.width // 26
    for index in range(page.rng.randint(1, page.height // (4 * size))):
        left, top = page.rng.choice([size, 7 * size]), (1 + 4 * index) * size
        colour = page.panel if left == size else page.accent
        page.draw.rounded_rectangle((left, top, left + 18 * size, top + 3 * size), size, colour)
        page.write_words(left + size, top + size, size, page.rng.randint(1, 4))


def _draw_settings(page: Page) -> None:
    size = min(page.width, page.height) // 25
    for top in range(3 * size, page.height, 3 * size):
        page.draw.rounded_rectangle((size, top, 2.5 * size, top + 1.5 * size), 8, page.accent)
        page.write_words(3.5 * size, top, size, page.rng.randint(1, 3))
        page.draw.line((size, top + 2.2 * size, page.width, top + 2.2 * size), page.panel, 2)


def _draw_web_page(page: Page) -> None:
    size = page.width // 90
    page.draw.rectangle((0, 0, page.width, 4 * size), page.accent)
    page.write_words(4 * size, 6 * size, 2 * size, 4)
    page.paste_photograph(page.width // 2, 11 * size, page.width * 2 // 5, page.width // 4)
    for top in range(11 * size, page.height, 2 * size):
        page.write_words(4 * size, top, size, page.rng.randint(0, 9))


def _draw_social_post(page: Page) -> None:
    size = page.width // 28
    page.write_words(size, 2 * size, size, 2)
    page.paste_photograph(0, 5 * size, page.width, page.width)
    for index in range(page.rng.randint(1, 4)):
        page.write_words(size, page.width + (6 + 2 * index) * size, size, 6)


def _draw_code(page: Page) -> None:
    size = page.width // page.rng.randint(60, 120)
    for top in range(size, page.rng.randint(page.height // 4, page.height), size * 3 // 2):
        page.write_text(page.rng.randint(1, 6) * size, top, size, page.rng.choice(_CODE_LINES))


def _draw_slide(page: Page) -> None:
    size = page.height // 22
    page.write_words(2 * size, size, 2 * size, 3)
    for index in range(page.rng.randint(1, 5)):
        top = (5 + 3 * index) * size
        page.write_words(2 * size, top, size, 2)
        right = page.rng.randint(16, 28) * size
        page.draw.rectangle((14 * size, top, right, top + 2 * size), page.accent)


def _draw_table(page: Page) -> None:
    size = page.width // 70
    for top in range(size, page.height, 2 * size):
        page.draw.line((0, top, page.width, top), page.panel)
        page.write_words(size, top + 4, size, 2)
        for left in range(20 * size, page.width, 10 * size):
            page.write_text(left, top + 4, size, f"{page.rng.uniform(0, 999):.2f}")


def _draw_note(page: Page) -> None:
    size = page.rng.randint(page.width // 40, page.width // 14)
    top = page.rng.randint(0, page.height // 2)
    for index in range(page.rng.randint(1, 3)):
        page.write_words(size, top + 2 * index * size, size, page.rng.randint(1, 4))


def _draw_document(page: Page) -> None:
    size = page.width // page.rng.randint(45, 70)
    for top in range(5 * size, page.height - 5 * size, size * 3 // 2):
        page.write_words(5 * size, top, size, page.rng.choice([0, 5, 11, 11, 11]))


def _draw_photographed_document(page: Page) -> None:
    """Draw a document that lies at an angle on a plain surface."""
    _draw_document(page)
    angle = page.rng.choice([0, 0, 90, 180, 270]) + page.rng.uniform(-12, 12)
    rotated = page.image.rotate(angle, Image.Resampling.BILINEAR, True, fillcolor=page.accent)
    page.image = rotated.filter(ImageFilter.GaussianBlur(0.8))


def _draw_captioned_photograph(page: Page) -> None:
    size = page.width // page.rng.randint(12, 24)
    page.paste_photograph(0, 0, page.width, page.height)
    page.write_words(size, page.rng.choice([size, page.height - 2 * size]), size, 3)


STYLES: dict[str, tuple[Callable[[Page], None], Sequence[tuple[int, int]]]] = {
    "chat": (_draw_chat, _PHONE_SIZES),
    "long-chat": (_draw_chat, [(750, 6000), (1080, 9000)]),
    "settings": (_draw_settings, _PHONE_SIZES + _DESKTOP_SIZES),
    "web": (_draw_web_page, (*_DESKTOP_SIZES, (1280, 5000))),
    "post": (_draw_social_post, _PHONE_SIZES),
    "code": (_draw_code, _DESKTOP_SIZES),
    "slide": (_draw_slide, _DESKTOP_SIZES),
    "table": (_draw_table, _DESKTOP_SIZES),
    "note": (_draw_note, (*_PHONE_SIZES, *_DESKTOP_SIZES, (600, 120), (400, 300))),
    "document": (_draw_document, [(1240, 1754), (900, 2000)]),
    "photographed": (_draw_photographed_document, [(1240, 1754)]),
    "caption": (_draw_captioned_photograph, [(800, 600), (1080, 1080)]),
}


def write_screenshots(output_directory: Path, count_per_style: int, seed: int) -> None:
    """Write `count_per_style` files of each style, in the fonts below `FONT_DIRECTORY`."""
    rng = random.Random(seed)
    font_paths = sorted(FONT_DIRECTORY.rglob("*.[ot]t[fc]"))
    cjk_paths = [
        path for path in font_paths if any(name in path.name.lower() for name in _CJK_FONT_NAMES)
    ]
    output_directory.mkdir(parents=True, exist_ok=True)
    for style, (draw_page, sizes) in STYLES.items():
        for index in range(count_per_style):
            font_path = rng.choice(cjk_paths if cjk_paths and index % 5 == 4 else font_paths)
            page = Page(rng, rng.choice(sizes), font_path)
            draw_page(page)
            page.image.save(output_directory / f"{style}-{index}.jpg", quality=90)
