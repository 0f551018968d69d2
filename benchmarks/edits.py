"""Make altered copies of a picture, as editors and messengers do, with random parameters."""

import math
from collections.abc import Callable
from random import Random

from PIL import Image, ImageEnhance, ImageOps

Alteration = Callable[[Image.Image, Random], Image.Image]


def resize_image(image: Image.Image, rng: Random) -> Image.Image:
    scale = rng.uniform(0.3, 0.75)
    return image.resize((round(image.width * scale), round(image.height * scale)))


def crop_all_sides(image: Image.Image, rng: Random) -> Image.Image:
    return _crop_margins(image, [rng.uniform(0, 0.1) for _ in range(4)])


def crop_one_side(image: Image.Image, rng: Random) -> Image.Image:
    return _crop_margins(image, rng.sample([rng.uniform(0.05, 0.2), 0, 0, 0], 4))


def rotate_image(image: Image.Image, rng: Random) -> Image.Image:
    return image.rotate(rng.choice([90, 180, 270]), expand=True)


def mirror_image(image: Image.Image, rng: Random) -> Image.Image:
    return ImageOps.mirror(image) if rng.random() < 0.8 else ImageOps.flip(image)


def scale_brightness(image: Image.Image, rng: Random) -> Image.Image:
    """Multiply each channel by 1.1 to 1.8, which clips the highlights."""
    return ImageEnhance.Brightness(image).enhance(rng.uniform(1.1, 1.8))


def adjust_tone_curve(image: Image.Image, rng: Random) -> Image.Image:
    """Apply a gamma or a contrast factor of 1.2 to 1.8, or its reciprocal."""
    factor = rng.uniform(1.2, 1.8) ** rng.choice([-1, 1])
    if rng.random() < 0.5:
        return ImageEnhance.Contrast(image).enhance(factor)
    return image.point(lambda level: round(255 * (level / 255) ** factor))


def convert_to_greyscale(image: Image.Image, rng: Random) -> Image.Image:
    """Mix the channels by BT.601, by BT.709, equally, or as a red filter does."""
    weights = [(0.299, 0.587, 0.114), (0.213, 0.715, 0.072), (1 / 3,) * 3, (0.6, 0.4, 0)]
    return image.convert("L", (*rng.choice(weights), 0)).convert("RGB")


def straighten_and_crop(image: Image.Image, rng: Random) -> Image.Image:
    """Rotate by 1 to 8 degrees, and crop to the largest rectangle of the same proportions."""
    degrees = rng.uniform(1, 8)
    angle = math.radians(degrees)
    scale = 1 / (math.cos(angle) + max(image.size) / min(image.size) * math.sin(angle))
    rotated = image.rotate(rng.choice([-1, 1]) * degrees, Image.Resampling.BICUBIC)
    return _crop_margins(rotated, [(1 - scale) / 2] * 4)


def straighten_and_fill(image: Image.Image, rng: Random) -> Image.Image:
    """Rotate by 1 to 8 degrees, on the same or a larger canvas, with black or white corners."""
    return image.rotate(
        rng.choice([-1, 1]) * rng.uniform(1, 8),
        Image.Resampling.BICUBIC,
        expand=rng.random() < 0.5,
        fillcolor=rng.choice(["black", "white"]),
    )


def crop_to_square(image: Image.Image, rng: Random) -> Image.Image:
    """Crop to the largest square, which is centred half of the time."""
    position = rng.choice([0.5, rng.random()])
    return ImageOps.fit(image, (min(image.size),) * 2, centering=(position, position))


def apply_two_edits(image: Image.Image, rng: Random) -> Image.Image:
    edits = [
        straighten_and_crop,
        crop_to_square,
        rotate_image,
        mirror_image,
        rng.choice([scale_brightness, adjust_tone_curve]),
        convert_to_greyscale,
    ]
    for index in sorted(rng.sample(range(len(edits)), 2)):
        image = edits[index](image, rng)
    return image


def _crop_margins(image: Image.Image, margins: list[float]) -> Image.Image:
    """Return `image` without its left, top, right and bottom `margins`, given as fractions."""
    left, top, right, bottom = margins
    width, height = image.size
    return image.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))


EDITS: dict[str, Alteration] = {
    "rotated": rotate_image,
    "mirrored": mirror_image,
    "brightened": scale_brightness,
    "gamma or contrast": adjust_tone_curve,
    "greyscale": convert_to_greyscale,
    "straightened and cropped": straighten_and_crop,
    "straightened and filled": straighten_and_fill,
    "square": crop_to_square,
    "two edits": apply_two_edits,
}
