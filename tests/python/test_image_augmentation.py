"""The distribution of each random option, read back from the samples of images that were made to show it."""

import colorsys

import numpy as np
import pytest

import mxcore as mx
from tests.python.image_files import pixels_of, samples_of, write_records

COUNT = 1000
# Kolmogorov and Smirnov's distance, which a right distribution exceeds once in a thousand seeds.
DISTANCE = 1.95 / COUNT**0.5
MANY = 100_000


@pytest.fixture
def augmented(tmp_path):
    def augment(pixels, data_shape=None, **options):
        pixels = np.asarray(pixels, np.uint8)
        path = write_records(tmp_path, [mx.image.imencode(pixels, ".png")] * COUNT)
        return samples_of(path, data_shape=data_shape or pixels.transpose(2, 0, 1).shape, **options).astype(float)

    return augment


def assert_follows(values, reference, slack=0.0):
    """The two have one distribution, if each value may be moved by `slack` for the error of reading it back."""
    values, reference = np.sort(values), np.sort(reference)

    def share(sorted_values, bounds, side):
        return np.searchsorted(sorted_values, bounds, side) / len(sorted_values)

    assert (share(values, values, "right") - share(reference, values + slack, "right")).max() < DISTANCE
    assert (share(reference, values - slack, "left") - share(values, values, "left")).max() < DISTANCE
    assert reference[0] - slack <= values[0]
    assert values[-1] <= reference[-1] + slack


def draws(seed=0):
    """A new generator for each reference, so that no test depends on those that ran before it."""
    return np.random.default_rng(seed)


def uniform(low, high, seed=0):
    return np.append(draws(seed).uniform(low, high, MANY), [low, high])


def integers(low, high):
    return np.arange(low, high + 1)


def coordinates(side):
    """Red is x and green is y."""
    y, x = np.mgrid[:side, :side]
    return np.dstack([x, y, 0 * x])


def matrices(samples):
    """For samples of four times `coordinates`, the 2x2 matrix that took the source to each."""
    y, x = np.mgrid[: samples.shape[2], : samples.shape[3]]
    positions = np.stack([x.ravel(), y.ravel(), np.ones(x.size)])
    return np.linalg.inv((samples[:, :2].reshape(COUNT, 2, -1) @ np.linalg.pinv(positions))[..., :2] / 4)


def test_the_judge_of_distributions_can_fail():
    assert_follows(uniform(0, 1)[:COUNT], uniform(0, 1))
    for wrong in (uniform(0, 0.9), uniform(0, 1.02), draws().triangular(0, 0.5, 1, MANY), np.full(COUNT, 0.5)):
        with pytest.raises(AssertionError):
            assert_follows(wrong[:COUNT], uniform(0, 1))


def test_rand_crop(augmented):
    left, top = augmented(coordinates(12), (3, 8, 3), rand_crop=True)[:, :2, 0, 0].T
    assert_follows(left, integers(0, 9))
    assert_follows(top, integers(0, 4))
    assert len(set(zip(left, top, strict=True))) == 50


def test_rand_mirror(augmented):
    assert_follows(augmented(coordinates(2), rand_mirror=True)[:, 0, 0, 0], integers(0, 1))


def test_crop_sizes(augmented):
    samples = augmented(coordinates(20), (3, 16, 16), min_crop_size=5, max_crop_size=12)
    assert_follows(np.ptp(samples[:, 0], axis=(1, 2)) + 1, integers(5, 12))


def test_random_resized_crop(augmented):
    ranges = {"min_random_area": 0.1, "max_random_area": 0.4, "min_aspect_ratio": 0.5, "max_aspect_ratio": 0.8}
    samples = augmented(coordinates(60), (3, 60, 60), random_resized_crop=True, **ranges)
    width, height = (np.ptp(samples[:, :2], axis=(2, 3)) + 1).T
    assert_follows(width * height / 60**2, uniform(0.1, 0.4), 0.012)
    assert_follows(np.minimum(width / height, height / width), uniform(0.5, 0.8), 0.04)
    assert_follows(1 * (width > height), integers(0, 1))
    assert_follows((samples[:, 0, 0, 0] + 0.5) / (61 - width), uniform(0, 1), 0.01)
    assert_follows((samples[:, 1, 0, 0] + 0.5) / (61 - height), uniform(0, 1), 0.01)


def test_a_random_resized_crop_that_never_fits_is_central(augmented):
    samples = augmented(coordinates(9), (3, 3, 3), random_resized_crop=True, min_random_area=2, max_random_area=3)
    assert (samples[:, :2, 0, 0] == 3).all()


@pytest.mark.parametrize(
    ("options", "angles"),
    [({"max_rotate_angle": 12}, integers(-12, 12)), ({"rotate_list": "10,-30,90", "rotate": 5}, [10, -30, 90])],
)
def test_rotation(augmented, options, angles):
    found = matrices(augmented(4 * coordinates(64), (3, 32, 32), **options))
    assert_follows(np.degrees(np.arctan2(found[:, 0, 1], found[:, 0, 0])), angles, 0.3)


def test_shear(augmented):
    found = matrices(augmented(4 * coordinates(64), (3, 32, 32), max_shear_ratio=0.4))
    assert_follows(found[:, 0, 1], uniform(-0.4, 0.4), 0.016)
    assert np.abs(found[:, 1] - [0, 1]).max() < 0.01


def test_random_scale(augmented):
    found = matrices(augmented(4 * coordinates(64), (3, 32, 32), min_random_scale=0.6, max_random_scale=1.4))
    assert_follows(found[:, 0, 0], uniform(0.6, 1.4), 0.02)
    assert np.abs(found[:, 0, 0] - found[:, 1, 1]).max() < 0.02


def test_aspect_ratio(augmented):
    found = matrices(augmented(4 * coordinates(64), (3, 32, 32), max_aspect_ratio=0.3))
    assert_follows(found[:, 1, 1] / found[:, 0, 0], uniform(0.7, 1.3), 0.02)


def test_random_interpolation(augmented):
    pixels = pixels_of("rgb.png")
    methods = np.stack([mx.image.imresize(pixels, 9, 6, each).asnumpy().transpose(2, 0, 1) for each in range(5)])
    samples = augmented(pixels, (3, 6, 9), stretch=True, inter_method=10)
    distances = np.abs(samples[:, None] - methods).max(axis=(2, 3, 4))
    assert distances.min(1).max() <= 1
    assert_follows(distances.argmin(1), integers(0, 4))


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_brightness(augmented, channels):
    samples = augmented(np.full((1, 1, channels), 150), brightness=0.4)[..., 0, 0]
    assert_follows(samples[:, 0] / 150, uniform(0.6, 1.4), 0.004)
    assert (samples[:, :3] == samples[:, :1]).all()
    assert (samples[:, 3:] == 150).all()


def test_contrast(augmented):
    samples = augmented([[[40, 0, 0], [200, 160, 160]]], contrast=0.3)[:, 0, 0]
    factors = (samples[:, 1] - samples[:, 0]) / 160
    assert_follows(factors, uniform(0.7, 1.3), 0.007)
    assert np.abs(samples.mean(1) - (factors * 120 + (1 - factors) * (80 + 0.299 * 40))).max() < 1


def test_saturation_keeps_the_grey_of_rgb(augmented):
    samples = augmented([[[190, 100, 60]]], saturation=0.5)[..., 0, 0]
    assert_follows((samples[:, 0] - samples[:, 2]) / 130, uniform(0.5, 1.5), 0.008)
    assert np.abs((samples - [190, 100, 60]) @ [0.299, 0.587, 0.114]).max() < 0.6


@pytest.mark.parametrize(("option", "axis"), [("random_h", 0), ("random_l", 1), ("random_s", 2)])
def test_hls_shifts(augmented, option, axis):
    colour = np.array([64, 192, 128])
    samples = augmented([[colour]], **{option: 40})[..., 0, 0]
    hls = np.array([colorsys.rgb_to_hls(*rgb / 255) for rgb in (colour, *samples)]) * [180, 255, 255]
    shifts = hls[1:] - hls[0]
    assert_follows(shifts[:, axis], np.trunc(40 * (uniform(-1, 1) + 4 * uniform(-1, 1, seed=1)) / 5), 2.5)
    assert np.abs(np.delete(shifts, axis, 1)).max() < 3


def test_pca_noise(augmented):
    offsets = augmented(np.full((1, 1, 3), 128), pca_noise=0.8)[..., 0, 0] - 127.5
    axes = np.array([[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]])
    for lengths, eigenvalue in zip((offsets @ axes).T, (55.46, 4.794, 1.148), strict=True):
        assert_follows(lengths, draws().normal(0, 0.8 * eigenvalue, MANY), 0.4)


def test_random_contrast_and_illumination(augmented):
    options = {"max_random_contrast": 0.2, "max_random_illumination": 30, "mean_r": 100, "std_r": 4, "scale": 2}
    at_mean, above = augmented([[[100], [150]]], **options)[:, 0, 0].T * 2
    assert_follows(at_mean, uniform(-30, 30), 1e-4)
    assert_follows((above - at_mean) / 50, uniform(0.8, 1.2), 1e-4)
    assert abs(np.corrcoef(at_mean, above - at_mean)[0, 1]) < 0.1
