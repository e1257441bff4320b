"""The defaults that `mxcore train` works out from its data, which command.txt cannot list. They must not change."""

import argparse

import pytest

from mxcore._cli import augmentation, recipe, train_flags, training_data
from mxcore._cli.survey import Pictures

DIGITS = Pictures(28, 28, 28, one_size=True, grey=True, border=0, label_width=1)
PHOTOGRAPHS = Pictures(375, 500, 375, one_size=False, grey=False, border=127, label_width=1)


def flags(*words):
    parser = argparse.ArgumentParser()
    train_flags.add_flags(parser)
    return parser.parse_args(["--data-train", "pictures.rec", *words])


def test_the_batch_size():
    sizes = {5: 5, 499: 16, 500: 32, 1999: 32, 2000: 64, 49_999: 64, 50_000: 128}
    assert {count: training_data.usual_batch_size(count) for count in sizes} == sizes


@pytest.mark.parametrize(
    ("words", "batch_size", "batches", "epochs", "rate", "warmup", "period"),
    [
        ("", 16, 5, 100, 0.0125, 5, 10),
        ("", 32, 20, 50, 0.025, 2.5, 5),
        ("", 64, 99, 30, 0.05, 1.5, 3),
        ("", 256, 100, 30, 0.1, 1.5, 1),
        ("--num-epochs 200", 128, 100, 200, 0.1, 5, 1),
        ("--pretrained weights", 128, 20, 5, 0.1, 0.25, 1),
        ("--network lenet", 128, 100, 30, 0.05, 1.5, 1),
        ("--network mlp", 64, 100, 30, 0.025, 1.5, 1),
        ("--optimizer adam", 16, 100, 30, 0.001, 1.5, 1),
        ("--optimizer adamw", 16, 100, 30, 0.001, 1.5, 1),
        ("--optimizer rmsprop", 16, 100, 30, 0.001, 1.5, 1),
        ("--optimizer adagrad", 16, 100, 30, 0.01, 1.5, 1),
    ],
)
def test_the_recipe(words, batch_size, batches, epochs, rate, warmup, period):
    chosen = recipe.choose_recipe(flags(*words.split()), batch_size, batches)
    assert chosen == recipe.Recipe(epochs, pytest.approx(rate), "cosine", 0.1, warmup, period)


def test_a_factor_alone_asks_for_steps():
    assert recipe.choose_recipe(flags("--lr-factor", "0.5"), 128, 100).schedule == (30, 60)


@pytest.mark.parametrize(
    ("words", "side", "title"),
    [
        ("", 48, "resnet with 20 layers"),
        ("", 49, "resnet with 18 layers"),
        ("--network resnext", 224, "resnext with 50 layers"),
    ],
)
def test_the_network(words, side, title):
    assert recipe.make_network(flags(*words.split()), 10, (3, side, side))[0] == title


def test_the_image_shape():
    assert augmentation.image_shape(DIGITS, 60_000) == (1, 28, 28)
    assert augmentation.image_shape(PHOTOGRAPHS, 9_999) == (3, 112, 112)
    assert augmentation.image_shape(PHOTOGRAPHS, 10_000) == (3, 224, 224)


def test_the_preprocessing():
    assert augmentation.plain_options(flags(), DIGITS, (1, 28, 28))["resize"] == 28
    assert augmentation.plain_options(flags(), PHOTOGRAPHS, (3, 224, 224))["resize"] == 256
    assert training_data._normalisation(flags(), 3, None) == {
        "mean_r": 123.68,
        "mean_g": 116.779,
        "mean_b": 103.939,
        "std_r": 58.395,
        "std_g": 57.12,
        "std_b": 57.375,
    }


def test_the_augmentation():
    assert augmentation.random_options(flags(), DIGITS, (1, 28, 28)) == {
        "data_shape": (1, 28, 28),
        "resize": 28,
        "fill_value": 0,
        "rand_mirror": False,
        "rand_crop": True,
        "pad": 2,
    }
    assert augmentation.random_options(flags(), PHOTOGRAPHS, (3, 224, 224)) == {
        "data_shape": (3, 224, 224),
        "fill_value": 127,
        "rand_mirror": True,
        "random_resized_crop": True,
        "min_random_area": 0.35,
        "min_aspect_ratio": 3 / 4,
        "max_aspect_ratio": 4 / 3,
    }
