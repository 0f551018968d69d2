import itertools

import numpy as np
import pytest
from PIL import Image, ImageDraw

from semblant.common.arrays import normalize_vectors
from semblant.datatypes.box import Box
from semblant.vision.graph_cut import compute_contrast_edges, compute_minimum_cut
from semblant.vision.masks import compute_graph_cut_mask
from semblant.vision.siglip import SiglipEncoder


class PatchColourEncoder:
    """A patch's feature is its mean colour, on a grid unlike the real model's."""

    side = 64

    def __init__(self):
        self.sizes = []

    def encode_patches(self, image, *, bulk):
        self.sizes.append(image.size)
        return normalize_vectors(
            np.asarray(image.resize((12, 9), Image.Resampling.BOX), np.float32) - 127.5
        )


def compute_iou(first, second):
    return (first & second).sum() / (first | second).sum()


def draw_triangle(size, box):
    """Return a red triangle on green, and its mask. No flip or rotation preserves it."""
    corners = [(box.left, box.top), (box.right, box.top), (box.left, box.bottom)]
    shape = Image.new("1", size)
    ImageDraw.Draw(shape).polygon(corners, fill=1)
    image = Image.new("RGB", size, "green")
    image.paste("red", mask=shape)
    return image, np.asarray(shape.crop(box))


def create_noise_image(size):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("shape", [(3, 4), (1, 6), (6, 1), (1, 1)])
def test_minimum_cut_matches_exhaustive_search(shape, seed):
    rng = np.random.default_rng(seed)
    gains = rng.integers(-6, 7, shape).astype(np.float32)
    edges = compute_contrast_edges(rng.random((*shape, 3), np.float32), strength=2)
    edges = edges._replace(costs=np.rint(edges.costs))  # so that the cut has nothing to round

    def compute_objective(foreground):
        is_cut = foreground[..., edges.first_pixels] != foreground[..., edges.second_pixels]
        return foreground @ gains.ravel() - is_cut @ edges.costs

    partitions = np.array(list(itertools.product([False, True], repeat=gains.size)))
    assert (
        compute_objective(compute_minimum_cut(gains, edges).ravel())
        == compute_objective(partitions).max()
    )


def test_minimum_cut_follows_a_colour_edge():
    colours = np.zeros((8, 10, 3), np.float32)
    colours[:, 3:] = 255
    gains = np.zeros((8, 10), np.float32)
    gains[:, 0], gains[:, -1] = 50, -50
    assert np.array_equal(
        compute_minimum_cut(gains, compute_contrast_edges(colours, 5)), colours[..., 0] == 0
    )


@pytest.mark.parametrize(
    ("size", "box"),
    [
        ((300, 200), Box(60, 50, 240, 150)),
        ((300, 200), Box(0, 0, 120, 160)),
        ((300, 200), Box(180, 90, 300, 200)),
        ((300, 200), Box(100, 100, 140, 130)),
        ((4000, 3000), Box(900, 500, 3300, 2500)),
    ],
)
def test_mask_separates_a_shape_from_its_background(size, box):
    image, expected_mask = draw_triangle(size, box)
    assert (
        compute_iou(compute_graph_cut_mask(image, box, PatchColourEncoder()), expected_mask) > 0.9
    )


@pytest.mark.parametrize("is_solid", [False, True])
@pytest.mark.parametrize(
    ("size", "box"),
    [
        ((1, 1), Box(0, 0, 1, 1)),
        ((97, 61), Box(0, 0, 97, 61)),
        ((97, 61), Box(40, 30, 41, 31)),
        ((97, 61), Box(96, 60, 97, 61)),
        ((97, 61), Box(0, 30, 97, 31)),
        ((97, 61), Box(50, 1, 52, 60)),
        ((30_000, 2), Box(7, 0, 29_999, 1)),
        ((2, 30_000), Box(1, 29_990, 2, 30_000)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_any_box_has_a_mask_of_its_shape(size, box, is_solid):
    image = Image.new("RGB", size, "teal") if is_solid else create_noise_image(size)
    mask = compute_graph_cut_mask(image, box, PatchColourEncoder())
    assert mask.dtype == bool
    assert mask.shape == (box.bottom - box.top, box.right - box.left)
    assert mask.any()


def test_picture_is_encoded_once_at_a_fixed_size():
    encoder = PatchColourEncoder()
    for side in (100, 3000):
        compute_graph_cut_mask(Image.new("RGB", (side, side)), Box(0, 0, side, side), encoder)
    small, large = encoder.sizes
    assert small == large


@pytest.mark.usefixtures("real")
def test_real_model_mask_is_accurate_and_deterministic(samples):
    shape = Image.new("1", (451, 300))
    ImageDraw.Draw(shape).polygon([(90, 50), (380, 60), (250, 270)], fill=1)
    with Image.open(samples / "gravel.png") as gravel, Image.open(samples / "chelsea.png") as cat:
        image = gravel.convert("RGB").crop((0, 0, *shape.size))
        image.paste(cat, mask=shape)
    box = Box(*shape.getbbox())
    encoder = SiglipEncoder()
    mask = compute_graph_cut_mask(image, box, encoder)
    assert compute_iou(mask, np.asarray(shape.crop(box))) > 0.75  # the filled box scores 0.5
    assert np.array_equal(mask, compute_graph_cut_mask(image, box, encoder))
