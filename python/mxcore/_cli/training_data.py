"""The iterators of a training run, with the defaults that suit its pictures."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass

from mxcore._cli import augmentation, survey
from mxcore._cli.augmentation import Options
from mxcore._cli.console import CommandError, say
from mxcore._cli.record_walk import beside
from mxcore.io import ImageRecordIter

IMAGENET_MEAN = (123.68, 116.779, 103.939)
IMAGENET_STD = (58.395, 57.12, 57.375)


@dataclass(frozen=True)
class TrainingData:
    train: ImageRecordIter
    validation: ImageRecordIter | None
    served: ImageRecordIter  # has the preprocessing that the model gets
    shape: tuple[int, ...]
    options: Options  # of `train`, without those that change no result


def open_data(flags: argparse.Namespace, inherited: Mapping[str, str] | None, label_name: str) -> TrainingData:
    """`inherited` is the preprocessing of the checkpoint that the run starts from. It is empty for MXNet's."""
    pictures = survey.look_at_pictures(flags.data_train)
    common = {"preprocess_threads": flags.data_nthreads, "skip_bad_records": flags.skip_bad_records}
    source = record_source(flags.data_train, flags.data_train_idx)
    count = count_pictures(source | common)
    if flags.num_examples not in (None, count):
        say(f'note: --num-examples is {flags.num_examples}, but "{flags.data_train}" has {count}, which is what counts')

    colour = any(len(set(values or ())) > 1 for values in (flags.rgb_mean, flags.rgb_std))
    if not flags.image_shape and inherited == {}:
        raise CommandError("these weights do not say what pictures they were trained on; give --image-shape")
    if not flags.image_shape and inherited:
        shape = tuple(int(each) for each in inherited["data_shape"].strip("()[]").split(","))
    else:
        shape = flags.image_shape or augmentation.image_shape(pictures, count, colour)
    if shape[0] not in (1, 3):
        raise CommandError(f"--image-shape begins with {shape[0]}, expected the channels: 1 or 3, as in 3,224,224")

    batch_size = flags.batch_size or usual_batch_size(count)
    common |= {"batch_size": batch_size, "label_name": label_name}
    normalisation = _normalisation(flags, shape[0], inherited)
    # A step on a few rows would count as much as any other, and would end every epoch with a jolt.
    few_left = count > batch_size and count % batch_size < batch_size / 4
    options = augmentation.random_options(flags, pictures, shape) | normalisation
    options |= {"shuffle": True, "seed": flags.seed, "last_batch_handle": "discard" if few_left else "pad"}
    train = ImageRecordIter(**source, **common, **options)

    plain = common | augmentation.plain_options(flags, pictures, shape) | normalisation
    validation = None
    if flags.data_val:
        validation = ImageRecordIter(**record_source(flags.data_val, flags.data_val_idx), **plain)
    return TrainingData(train, validation, validation or ImageRecordIter(**source, **plain), shape, options)


def usual_batch_size(count: int) -> int:
    return min(count, 16 if count < 500 else 32 if count < 2000 else 64 if count < 50_000 else 128)


def record_source(path: str, index: str | None) -> Options:
    return {"path_imgrec": path, "path_imgidx": index or survey.index_beside(path)}


def count_pictures(source: Options) -> int:
    with ImageRecordIter(**source, data_shape=(3, 1, 1), batch_size=1) as probe:
        return probe.num_samples


def _normalisation(flags: argparse.Namespace, channels: int, inherited: Mapping[str, str] | None) -> Options:
    options: Options = {}
    if inherited:
        kept = ("mean_", "std_", "scale", "channel_order")
        options = {key: _number_or_text(value) for key, value in inherited.items() if key.startswith(kept)}
    else:
        options = augmentation.per_channel("mean", IMAGENET_MEAN, channels)
        # MXNet's script does not divide unless it is told to.
        options |= augmentation.per_channel("std", IMAGENET_STD, channels) if inherited is None else {}
    for kind, values in (("mean", flags.rgb_mean), ("std", flags.rgb_std)):
        options |= augmentation.per_channel(kind, values, channels) if values else {}
    return options


def _number_or_text(value: str) -> float | str:
    try:
        return float(value)
    except ValueError:
        return value


def number_of_classes(flags: argparse.Namespace, data: TrainingData) -> int:
    named = len(data.train.class_names)
    if named and flags.num_classes not in (None, named):
        names = beside(flags.data_train, ".classes")
        raise CommandError(f'--num-classes is {flags.num_classes}, but "{names}" has {named} names')
    count: int = named or flags.num_classes
    if not count:
        paths = filter(None, (flags.data_train, flags.data_val))
        count = max(survey.count_classes(path) for path in paths)
    if count < 2:
        raise CommandError(f'"{flags.data_train}" has only one class, so there is nothing to tell apart')
    return count
