"""Each descriptor, on pictures whose expected values can be derived analytically."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from pytest import approx  # noqa: PT013
from scipy import stats
from skimage import color, filters, measure

from semblant.papers.features import colour, objects, points, regions, texture
from semblant.papers.features.raster import RASTER_SIDE_PIXELS, Raster

RED_LAB = (0.5324, 0.8009, 0.6720)
LIME_LAB = (0.8773, -0.8618, 0.8318)
BLUE_LAB = (0.3230, 0.7919, -1.0786)
ROWS, COLUMNS = np.indices((RASTER_SIDE_PIXELS, RASTER_SIDE_PIXELS))


def paint_raster(background_colour, *patches):
    image = Image.new("RGB", (RASTER_SIDE_PIXELS, RASTER_SIDE_PIXELS), background_colour)
    for fill_colour, box in patches:
        image.paste(fill_colour, box)
    return Raster(image)


def create_grey_raster(values):
    return Raster(Image.fromarray(np.rint(values * 255).astype(np.uint8)).convert("RGB"))


def create_noise_raster(seed=0):
    pixels = np.random.default_rng(seed).integers(
        0, 256, (RASTER_SIDE_PIXELS, RASTER_SIDE_PIXELS, 3), np.uint8
    )
    return Raster(Image.fromarray(pixels))


def create_wave_raster(wavelength, degrees):
    projection = COLUMNS * np.cos(np.radians(degrees)) + ROWS * np.sin(np.radians(degrees))
    return create_grey_raster(0.5 + 0.4 * np.cos(2 * np.pi * projection / wavelength))


def create_box_mask(left, top, right, bottom):
    return (left <= COLUMNS) & (right > COLUMNS) & (top <= ROWS) & (bottom > ROWS)


QUARTER_BLUE = "red", ("blue", (0, 0, 30, 120))


def test_colour_moments_of_two_colours():
    mean, deviation, skewness = colour.compute_colour_moments(paint_raster(*QUARTER_BLUE)).reshape(
        3, 3
    )
    difference = np.subtract(BLUE_LAB, RED_LAB)
    assert mean == approx(RED_LAB + difference / 4, abs=1e-3)
    assert deviation == approx(np.abs(difference) * np.sqrt(3 / 16), abs=1e-3)
    assert skewness == approx(difference * np.cbrt(3 / 16 * 1 / 2), abs=1e-3)


def test_uniform_colour_has_zero_deviation_and_skewness():
    assert colour.compute_colour_moments(paint_raster("lime")) == approx(
        [*LIME_LAB, 0, 0, 0, 0, 0, 0], abs=1e-3
    )


def test_histogram_intersection_measures_the_shared_fraction():
    quarter, red, lime = (
        colour.compute_colour_histogram(paint_raster(*arguments))
        for arguments in (QUARTER_BLUE, ["red"], ["lime"])
    )
    assert sorted(quarter[quarter > 0]) == [0.25, 0.75]
    distances = colour.compute_intersection_distances(quarter, np.stack([quarter, red, lime]))
    assert distances.tolist() == [0, 0.25, 1]


def test_grey_histograms_ignore_hue():
    first = paint_raster((128, 130, 131))
    second = paint_raster((131, 130, 128))
    assert (
        colour.compute_colour_histogram(first).tolist()
        == colour.compute_colour_histogram(second).tolist()
    )


def test_dominant_colours_have_their_area_fractions():
    raster = paint_raster("red", ("blue", (0, 0, 36, 120)), ("lime", (108, 0, 120, 120)))
    actual = colour.compute_dominant_lab_colours(raster)
    assert actual[:3] == approx(
        np.array([(0.6, *RED_LAB), (0.3, *BLUE_LAB), (0.1, *LIME_LAB)]), abs=1e-3
    )
    assert actual[3:, 0].tolist() == [0] * 5


def test_quadratic_form_distance_is_small_for_similar_colours():
    def compute_distance(first, second):
        a, b = (
            colour.compute_dominant_lab_colours(paint_raster(*arguments))
            for arguments in (first, second)
        )
        self_terms = colour.compute_quadratic_form(a, a) + colour.compute_quadratic_form(b, b)
        return self_terms - 2 * colour.compute_quadratic_form(a, b)

    assert compute_distance(["red"], ["blue"]) == approx(2)
    assert compute_distance(["red"], QUARTER_BLUE) == approx(2 * 0.25**2)
    assert 0 < compute_distance(["red"], [(245, 0, 0)]) < 0.2


def test_feature_points_are_corners():
    actual = points.detect_feature_points(paint_raster("black", ("white", (30, 40, 80, 90))))
    assert np.array(sorted(actual[:4].tolist())) == approx(
        np.array([(40, 30), (40, 79), (89, 30), (89, 79)]), abs=1
    )


def test_local_histograms_depend_on_colour_but_not_position():
    def compute_square_histograms(fill_colour, offset):
        return points.compute_local_histograms(
            paint_raster("white", (fill_colour, (offset, offset, offset + 20, offset + 20)))
        )

    red = compute_square_histograms("red", 20)
    moved = compute_square_histograms("red", 70)
    blue = compute_square_histograms("blue", 20)
    assert red.sum() == approx(1)
    # The square covers 6x6 pixels of an 11x11 window at its corner, but only 3% of the picture.
    assert red.sum(axis=0)[colour.compute_colour_histogram(paint_raster("red")).argmax()] == approx(
        36 / 121
    )
    distances = points.compute_local_histogram_distances(red, np.stack([moved, blue]))
    assert distances == approx([0, 36 / 121], abs=1e-6)


@pytest.mark.parametrize("scale", range(4))
@pytest.mark.parametrize("direction", range(6))
def test_wave_maximizes_the_matching_gabor_filter(scale, direction):
    raster = create_wave_raster(texture.GABOR_WAVELENGTHS_PIXELS[scale], 30 * direction)
    means = texture.compute_gabor_features(raster)[:24]
    assert means.argmax() == 6 * scale + direction
    assert texture.compute_gabor_magnitudes(raster)[means.argmax(), 60, 60] == approx(
        0.2, abs=0.005
    )


def test_gabor_magnitudes_match_a_direct_convolution():
    raster = create_noise_raster()
    deviation = 5 / (2 * np.pi * 0.3)
    values = np.asarray(raster.image.convert("L")) / 255
    parts = filters.gabor(
        values - values.mean(), 1 / 5, np.pi / 6, 1, deviation, deviation, n_stds=6
    )
    inside = np.s_[20:-20, 20:-20]
    assert texture.compute_gabor_magnitudes(raster)[7][inside] == approx(
        np.hypot(*parts)[inside], abs=1e-3
    )


def test_uniform_picture_has_no_texture():
    assert texture.compute_gabor_features(paint_raster("orange")) == approx(0, abs=1e-6)
    assert texture.compute_fractal_dimensions(paint_raster("orange")) == approx(2)


def test_fractal_dimension_ranges_from_2_to_3():
    assert texture.compute_fractal_dimensions(create_grey_raster(COLUMNS / 255))[0] == approx(
        2, abs=0.01
    )
    assert texture.compute_fractal_dimensions(create_grey_raster((ROWS + COLUMNS) % 2))[
        0
    ] == approx(3, abs=0.1)
    _, _, _, vertical, horizontal = texture.compute_fractal_dimensions(create_wave_raster(5, 0))
    assert horizontal < 2.2 < 2.7 < vertical


def test_invariant_moments_of_a_disc():
    """All the mass of the square lies at one radius, so the first is r^2 / side^2."""
    actual = texture.compute_invariant_moments(
        create_grey_raster(np.hypot(ROWS - 59.5, COLUMNS - 59.5) < 40)
    )
    assert actual == approx([40**2 / RASTER_SIDE_PIXELS**2, 0, 0, 0, 0, 0, 0], abs=2e-3)


def test_invariant_moments_ignore_rotation_translation_reflection_and_contrast():
    def draw_triangle(shade, shift=0):
        image = Image.new("RGB", (RASTER_SIDE_PIXELS, RASTER_SIDE_PIXELS))
        ImageDraw.Draw(image).polygon((np.array([20, 20, 80, 30, 30, 60]) + shift).tolist(), shade)
        return image

    first = texture.compute_invariant_moments(Raster(draw_triangle("white")))
    assert first.min() > 1e-4
    transformed_images = [
        draw_triangle("gray", 25),
        *(draw_triangle("white").transpose(transpose) for transpose in Image.Transpose),
    ]
    for image in transformed_images:
        assert texture.compute_invariant_moments(Raster(image)) == approx(first, rel=1e-3)


def test_region_features_of_a_rectangle():
    (actual,) = regions.compute_region_features(
        paint_raster("blue"), create_box_mask(12, 30, 72, 60)[None]
    )
    spread = [np.sqrt((side**2 - 1) / 12) / RASTER_SIDE_PIXELS for side in (60, 30)]
    shape = [
        1 / 8,
        1 / 2,
        1 / 4,
        42 / RASTER_SIDE_PIXELS,
        45 / RASTER_SIDE_PIXELS,
        *spread,
        176 / 1800,
        1,
    ]
    assert actual == approx([*shape, 0, 0, 1, *[0] * 6, *BLUE_LAB, *[0] * 6], abs=1e-3)


def test_convexity_of_an_l_shape_and_of_one_pixel():
    masks = np.stack(
        [
            create_box_mask(0, 0, 40, 40) & ~create_box_mask(20, 0, 40, 20),
            create_box_mask(5, 5, 6, 6),
        ]
    )
    assert regions.compute_region_features(create_noise_raster(), masks)[:, 8] == approx(
        [3 / 3.5, 1]
    )


def test_region_features_match_scipy_and_scikit_image():
    raster = create_noise_raster()
    mask = np.hypot(ROWS - 50, (COLUMNS - 70) / 2) < 20
    (actual,) = regions.compute_region_features(raster, mask[None])
    (properties,) = measure.regionprops(mask.astype(int))
    assert actual[[0, 4, 3]] * [
        RASTER_SIDE_PIXELS**2,
        RASTER_SIDE_PIXELS,
        RASTER_SIDE_PIXELS,
    ] == approx([properties.area, *np.add(properties.centroid, 0.5)])
    pixels = np.asarray(raster.image) / 255
    for values, part in ((pixels, actual[9:18]), (color.rgb2lab(pixels) / 100, actual[18:])):
        inside = values[mask]
        moments = inside.mean(axis=0), inside.std(axis=0), np.cbrt(stats.moment(inside, 3))
        assert part == approx(np.ravel(moments), abs=1e-4)


def test_texture_is_computed_per_region():
    striped = np.where(COLUMNS < 60, 0.5 + 0.4 * np.cos(2 * np.pi * ROWS / 5), 0.5)
    masks = np.stack([create_box_mask(10, 20, 40, 100), create_box_mask(80, 20, 110, 100)])
    assert regions.compute_region_textures(create_grey_raster(striped), masks)[:, 9] == approx(
        [0.2, 0], abs=0.005
    )


def test_object_features_of_a_red_square_on_blue():
    box = 0, 0, 48, 48
    blocks = objects.compute_object_features(
        paint_raster("blue", ("red", box)), create_box_mask(*box)
    )
    assert [len(block) for block in blocks.values()] == [25, 25, 25, 9, 9, 16, 16, 16, 3]
    assert blocks["colours"].tolist() == np.eye(25)[2].tolist()  # vivid red
    assert np.flatnonzero(blocks["area"] == 1).tolist() == [0, 1, 5, 6]
    assert blocks["area"].sum() == 4
    assert blocks["place"] * 48**2 == approx([1600, 320, 0, 320, 64, 0, 0, 0, 0])
    assert blocks["background"] * (RASTER_SIDE_PIXELS**2 - 48**2) == approx(
        1600 - blocks["place"] * 48**2
    )
    # The perimeter excludes the picture border, which leaves 95 pixels.
    assert blocks["perimeter"][[1, 4, 5]] * 95 == approx([30, 30, 35])
    assert blocks["surface"][[12, 13, 14]] * 48**2 == approx([47, 1, 47])
    assert blocks["boundary"][0] == approx((45 / 48) ** 2, abs=0.05)
    # Blue is grey 0.11 and red 0.30. The 95 and the 97 pixels along the outline have contrast.
    assert blocks["intensities"][[0, 4, 5, 9]] * RASTER_SIDE_PIXELS**2 == approx(
        [11999, 97, 2209, 95]
    )
    assert blocks["dominant colour"].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    "mask",
    [
        create_box_mask(0, 0, 0, 0),
        create_box_mask(0, 0, RASTER_SIDE_PIXELS, RASTER_SIDE_PIXELS),
        (ROWS + COLUMNS) % 2 > 0,
    ],
)
@pytest.mark.parametrize("background_colour", ["black", "white", None])
def test_object_features_are_between_0_and_1(mask, background_colour):
    blocks = objects.compute_object_features(
        paint_raster(background_colour) if background_colour else create_noise_raster(), mask
    )
    values = np.concatenate(list(blocks.values()))
    assert values.dtype == np.float32
    assert ((values >= 0) & (values <= 1)).all()
    assert blocks["colours"].sum() == approx(1)
