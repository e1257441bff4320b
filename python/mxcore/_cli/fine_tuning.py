"""The trained model that `mxcore train --pretrained` starts from."""

import argparse
import glob
import re

from mxcore import models
from mxcore._cli import augmentation
from mxcore._cli.console import CommandError, say
from mxcore._cli.training_data import IMAGENET_MEAN, IMAGENET_STD
from mxcore._serving import Model
from mxcore.models._head import HEAD
from mxcore.models._pretrained import is_timm_source
from mxcore.symbol import Symbol


def check_flags(flags: argparse.Namespace) -> None:
    if flags.freeze and not flags.pretrained:
        raise CommandError("--freeze keeps the weights of a --pretrained model, and none is given")
    if flags.pretrained and (flags.network or flags.num_layers):
        raise CommandError("--pretrained brings its network, so it cannot go with --network or --num-layers")


def load_base(flags: argparse.Namespace) -> Model:
    source: str = flags.pretrained
    if re.fullmatch(r"resnet-?(18|34|50|101|152)", source) and not glob.glob(f"{source}*"):
        raise CommandError(f'there is no model "{source}"; did you mean timm/{source.replace("-", "")}.a1_in1k?')
    model = models.pretrained(source) if is_timm_source(source) else Model.load(source)
    if model.preprocessing or not source.lower().endswith(".onnx"):
        return model
    if not (flags.image_shape and flags.rgb_mean and flags.rgb_std):
        say(f'note: "{source}" has no preprocessing, so ImageNet\'s stands for --image-shape, --rgb-mean and --rgb-std')
    shape = flags.image_shape or (3, 224, 224)
    usual = augmentation.per_channel("mean", IMAGENET_MEAN, shape[0])
    return model.with_preprocessing(
        data_shape=shape, **usual, **augmentation.per_channel("std", IMAGENET_STD, shape[0])
    )


def fixed_parameters(flags: argparse.Namespace, network: Symbol, inputs: tuple[str, ...]) -> list[str]:
    trained = (*inputs, f"{HEAD}_weight", f"{HEAD}_bias")
    return [name for name in network.list_arguments() if name not in trained] if flags.freeze else []
