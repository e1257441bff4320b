"""timm's ResNets with their weights, which are safetensors files on the Hugging Face Hub."""

import json
import math
import os
import re
from collections.abc import Mapping
from importlib import resources
from typing import Any

from mxcore._options import Path
from mxcore._printable import printable
from mxcore._serving import Model
from mxcore.base import MXNetError
from mxcore.models._resnet import IMAGENET_BLOCKS, resnet
from mxcore.ndarray import NDArray, load

_HUB_NAME = re.compile(r"timm/resnet(18|34|50|101|152)\.\w+")
# Their weights have the names and the shapes of a plain ResNet's, but they take their strides elsewhere.
_ANTI_ALIASED = ("resnetaa", "resnetblur")
_WEIGHTS, _CONFIGURATION = "model.safetensors", "config.json"

# That of the a1_in1k weights, in timm's words.
_USUAL_INPUT = {
    "input_size": (3, 224, 224),
    "crop_pct": 0.95,
    "interpolation": "bicubic",
    "mean": (0.485, 0.456, 0.406),
    "std": (0.229, 0.224, 0.225),
}
_INTER_METHODS = {"bilinear": 1, "bicubic": 2, "lanczos": 4}


def pretrained(name_or_path: Path) -> Model:
    """A ResNet of timm's, with its preprocessing and class names, ready to classify pictures.

    A name such as "timm/resnet18.a1_in1k" or "timm/resnet50.a1_in1k" is downloaded once, by the optional package
    huggingface_hub. A path is that of a .safetensors file, or of a folder with "model.safetensors". A "config.json"
    beside it gives the preprocessing and any class names, which otherwise are those of these two.
    """
    path = _find_weights(os.fsdecode(name_or_path))
    stored = load(path)
    weights = {_our_name(name, stored): array for name, array in stored.items()} if isinstance(stored, dict) else {}
    depth = _depth_of(weights)
    if depth is None:
        raise MXNetError(f'"{path}" does not hold the weights of a ResNet under the names that timm gives them')
    classes = weights["fc_weight"].shape[0]
    try:
        model = Model(resnet(depth, classes), weights)
    except MXNetError as error:
        raise MXNetError(f'"{path}" does not hold a plain ResNet-{depth}: {error}') from None
    return _configured(model, classes, os.path.join(os.path.dirname(path), _CONFIGURATION))


def imagenet_classes() -> list[str]:
    """The names of ImageNet's 1000 classes, in the order that trained models give their scores."""
    lines = resources.files(__package__).joinpath("imagenet_classes.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


def is_timm_source(name_or_path: str) -> bool:
    """Whether it is meant for `pretrained`, and not for `Model.load`."""
    if name_or_path.lower().endswith(".safetensors") or os.path.isfile(os.path.join(name_or_path, _WEIGHTS)):
        return True
    return name_or_path.startswith("timm/") and not os.path.lexists(name_or_path)


def _find_weights(name_or_path: str) -> str:
    if os.path.isdir(name_or_path):
        return os.path.join(name_or_path, _WEIGHTS)
    if os.path.lexists(name_or_path) or name_or_path.lower().endswith(".safetensors"):
        return name_or_path
    if not _HUB_NAME.fullmatch(name_or_path):
        raise MXNetError(f'"{name_or_path}" is neither a file nor the name of a ResNet, such as timm/resnet18.a1_in1k')
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise MXNetError(
            f'downloading "{name_or_path}" needs a package: pip install huggingface_hub. '
            f'Or fetch its "{_WEIGHTS}" yourself, and give that path'
        ) from None
    try:
        hf_hub_download(name_or_path, _CONFIGURATION)
        return str(hf_hub_download(name_or_path, _WEIGHTS))
    except Exception as error:  # Its faults share no base class with those of its HTTP library.
        cause = str(error).strip().partition("\n")[0]
        raise MXNetError(f'cannot download "{name_or_path}": {cause}') from error


def _our_name(name: str, stored: Mapping[str, NDArray]) -> str:
    layer, _, kind = name.rpartition(".")
    if f"{layer}.running_mean" in stored:
        kind = {"weight": "gamma", "bias": "beta"}.get(kind, kind.replace("running", "moving"))
    return f"{layer}.{kind}".replace(".", "_")


def _depth_of(weights: Mapping[str, NDArray]) -> int | None:
    if "fc_weight" not in weights:
        return None
    blocks = tuple(
        sum(bool(re.fullmatch(rf"layer{stage}_\d+_conv1_weight", name)) for name in weights) for stage in range(1, 5)
    )
    depth = 2 + sum(blocks) * (3 if "layer1_0_conv3_weight" in weights else 2)
    # Any other layer, such as a squeeze-excitation, would be passed over in silence.
    plain = re.compile(r"(layer\d_\d+_)?(conv\d|bn\d|downsample_[01]|fc)_\w+")
    return depth if IMAGENET_BLOCKS.get(depth) == blocks and all(map(plain.fullmatch, weights)) else None


def _class_names(configuration: Mapping[str, Any], classes: int) -> list[str]:
    """timm has a list of labels, or a dict by number if there are gaps, and may describe each label in words."""
    described = {**configuration.get("pretrained_cfg", {}), **configuration}
    labels = described.get("label_names") or described.get("labels")
    if not labels:
        return imagenet_classes() if classes == 1000 else []
    if isinstance(labels, dict):
        by_number = {int(number): label for number, label in labels.items()}
        if not by_number.keys() <= set(range(classes)):
            raise MXNetError(f"label_names has numbers beyond those of the {classes} classes")
        labels = [by_number.get(number, number) for number in range(classes)]
    if not isinstance(labels, list):
        raise MXNetError("label_names is neither a list nor a dict")
    descriptions = described.get("label_descriptions") or {}
    return [printable(" ".join(str(descriptions.get(str(label)) or label).split())) for label in labels]


def _configured(model: Model, classes: int, path: str) -> Model:
    try:
        configuration: dict[str, Any] = {}
        if os.path.isfile(path):
            with open(path, "rb") as file:
                configuration = json.load(file)
        if configuration.get("architecture", "").startswith(_ANTI_ALIASED):
            raise MXNetError(f"its architecture is {configuration['architecture']}, which is no plain ResNet")
        described = _USUAL_INPUT | configuration.get("pretrained_cfg", {})
        options = {
            f"{kind}_{letter}": 255 * float(value)
            for kind in ("mean", "std")
            for letter, value in zip("rgb", described[kind], strict=True)
        }
        return model.with_preprocessing(
            data_shape=tuple(described["input_size"]),
            resize=math.floor(described["input_size"][1] / described["crop_pct"]),
            inter_method=_INTER_METHODS[described["interpolation"]],
            geometry="torchvision",
            mean_img=None,
            **options,
        ).with_class_names(_class_names(configuration, classes))
    except (OSError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise MXNetError(
            f'"{path}" does not describe a ResNet, its input and its classes as timm does: {error}'
        ) from None
