import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from semblant.common.arrays import normalize_vectors
from semblant.duplicates import matching, neighbors
from semblant.duplicates.sketch_table import SketchTable
from semblant.duplicates.variants import find_near_duplicate_groups
from semblant.media.decode import decode_picture
from semblant.media.samples import list_sample_photographs
from semblant.media.sketch import create_sketch
from semblant.vision.siglip import SiglipEncoder

SAMPLE_PATHS = {path.stem: path for path in list_sample_photographs()}


def load_sample(name):
    return decode_picture(SAMPLE_PATHS[name], 224).image


def recompress_jpeg(image, quality):
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=quality)
    return decode_picture(stream.getvalue(), 224).image


def crop_margins(image, left=0.0, top=0.0, right=0.0, bottom=0.0):
    width, height = image.size
    return image.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))


def create_copies(image):
    return [
        crop_margins(image, left=0.2),
        image.resize((image.width // 2, image.height // 2)),
        recompress_jpeg(image, 40),
        crop_margins(image, 0.1, 0.03, 0.06, 0.1),
        image,
    ]


def find_slot_groups(vectors, slots, get_sketch):
    aspect_ratios = np.ones(len(vectors), np.float32)
    table = SketchTable(lambda batch: list(map(get_sketch, batch)), slots, aspect_ratios)
    pairs = neighbors.find_candidate_pairs(vectors, slots)
    groups = find_near_duplicate_groups(vectors, table, pairs)
    return [list(group) for group in groups]


def group_images(images, cosine=1.0):
    """Give every pair of vectors the same `cosine`, so that only the sketches differ."""
    count = len(images)
    vectors = np.hstack([np.full((count, 1), cosine**0.5), np.eye(count) * (1 - cosine) ** 0.5])
    sketches = [create_sketch(image) for image in images]
    return find_slot_groups(vectors.astype(np.float16), np.arange(count), sketches.__getitem__)


def create_noise_sketch(seed):
    return create_sketch(
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (30, 30, 3), "u1"))
    )


def draw_text_page(seed, lines):
    letters = np.random.default_rng(seed).choice(list("etaoinshrdlumw   "), (lines, 90))
    image = Image.new("RGB", (460, 600), "white")
    ImageDraw.Draw(image).text((30, 30), "\n".join(map("".join, letters)), "black")
    return image


@pytest.fixture
def comparison_counts(monkeypatch):
    counts = []
    match_pairs = matching.PairMatcher.match_pairs

    def count_and_match(matcher, pairs):
        counts.append(len(pairs))
        return match_pairs(matcher, pairs)

    monkeypatch.setattr(matching.PairMatcher, "match_pairs", count_and_match)
    return counts


def test_sketch_size_is_constant():
    sizes = [(1, 1), (3, 900), (640, 480)]
    assert {len(create_sketch(Image.new("RGB", size))) for size in sizes} == {1028}


@pytest.mark.parametrize("name", ["astronaut", "chelsea", "coffee", "coins", "camera"])
def test_copies_are_grouped_with_their_source(name):
    assert group_images(create_copies(load_sample(name))) == [[0, 1, 2, 3, 4]]


def test_real_model_groups_copies(real):
    others = ["astronaut", "motorcycle_left", "motorcycle_right"]
    images = [*create_copies(load_sample("coffee")), *map(load_sample, others)]
    model = SiglipEncoder()
    vectors = np.stack([model.encode_picture(image).whole for image in images]).astype(np.float16)
    groups = find_slot_groups(vectors, np.arange(8), lambda slot: create_sketch(images[slot]))
    assert groups == [[0, 1, 2, 3, 4]]


def test_stereo_pair_is_not_grouped():
    assert group_images([load_sample("motorcycle_left"), load_sample("motorcycle_right")]) == []


def test_picture_with_a_moved_object_is_not_grouped():
    moved = load_sample("astronaut")
    moved.paste(moved.crop((140, 350, 170, 380)), (320, 40))
    assert group_images([load_sample("astronaut"), moved]) == []


def test_grayscale_version_is_not_grouped():
    assert (
        group_images([load_sample("coffee"), load_sample("coffee").convert("L").convert("RGB")])
        == []
    )


def test_solid_pictures_are_grouped_only_with_the_same_colour():
    colours = ["red", "red", "#008200", "#4c4c4c", "#545454", "black", "white"]
    assert group_images([Image.new("RGB", (64, 48), colour) for colour in colours]) == [[0, 1]]


def test_text_pages_with_the_same_layout_are_not_grouped():
    pages = [draw_text_page(seed, 38) for seed in range(6)]
    assert group_images([*pages, recompress_jpeg(pages[2], 80)]) == [[2, 6]]


def test_nearly_empty_pages_need_nearly_equal_vectors():
    assert group_images([draw_text_page(0, 1)] * 2, cosine=0.97) == []
    assert group_images([draw_text_page(0, 1)] * 2, cosine=0.995) == [[0, 1]]


def test_panning_frames_are_not_grouped_transitively():
    wide = load_sample("coffee")
    groups = group_images([wide.crop((left, 0, left + 400, 400)) for left in range(80)])
    assert groups
    assert max(group[-1] - group[0] for group in groups) < 12


def test_crossfade_frames_are_not_grouped_transitively():
    first_image, last_image = load_sample("astronaut"), load_sample("camera")
    groups = group_images([Image.blend(first_image, last_image, step / 400) for step in range(120)])
    assert groups
    assert max(group[-1] - group[0] for group in groups) < 20


@pytest.mark.parametrize(("slots", "expected"), [([], []), ([2], []), ([3, 1], [[1, 3]])])
def test_only_the_given_slots_are_grouped(slots, expected):
    vectors = np.full((4, 4), 0.5, np.float16)
    assert (
        find_slot_groups(vectors, np.array(slots, np.int64), lambda _: create_noise_sketch(0))
        == expected
    )


def test_many_copies_form_one_group_with_few_comparisons(comparison_counts):
    # Clusters of equal vectors, so that each vector's neighbors are all in its cluster.
    clusters = normalize_vectors(1 + 0.05 * np.random.default_rng(0).standard_normal((50, 16)))
    vectors = clusters.repeat(20, axis=0).astype(np.float16)
    sketch = create_noise_sketch(0)
    assert find_slot_groups(vectors, np.arange(1000), lambda _: sketch) == [list(range(1000))]
    assert sum(comparison_counts) < 10 * 1000


def test_many_similar_pictures_cost_few_comparisons(comparison_counts):
    vectors = normalize_vectors(1 + 0.05 * np.random.default_rng(0).standard_normal((400, 16)))
    assert find_slot_groups(vectors.astype(np.float16), np.arange(400), create_noise_sketch) == []
    assert sum(comparison_counts) <= 6 * 400


def test_tree_search_matches_exact_search(monkeypatch):
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((3000, 64))
    vectors[2900:] = vectors[:100] + 0.2 * rng.standard_normal((100, 64))
    arguments = (
        normalize_vectors(vectors).astype(np.float16),
        np.arange(3000),
        lambda slot: create_noise_sketch(slot % 2900),
    )
    exact_groups = find_slot_groups(*arguments)
    assert exact_groups == [[slot, slot + 2900] for slot in range(100)]
    monkeypatch.setattr(neighbors, "_MAX_EXACT_SEARCH_PICTURES", 100)
    monkeypatch.setattr(neighbors, "_MAX_LEAF_SIZE", 64)
    tree_groups = find_slot_groups(*arguments)
    assert tree_groups == find_slot_groups(*arguments)
    assert sum(group in exact_groups for group in tree_groups) == len(tree_groups) >= 98


def test_copies_with_equal_sketches_are_aligned_once(monkeypatch):
    aligned_pair_counts = []
    align_sketches = matching.align_sketches

    def count_and_align(first_sketches, second_sketches):
        aligned_pair_counts.append(len(first_sketches))
        return align_sketches(first_sketches, second_sketches)

    monkeypatch.setattr(matching, "align_sketches", count_and_align)
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (12, 12, 3), "u1"))
    image = image.resize((240, 240))

    groups = group_images([image, crop_margins(image, left=0.1)] * 50)

    assert groups == [list(range(100))]
    assert sum(aligned_pair_counts) <= 2  # one for each order
