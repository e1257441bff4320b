"""Names the most likely classes of pictures. A model from `mxcore train` knows its preprocessing and its classes; one
from elsewhere needs --image-shape, and whatever else it was trained with."""

import argparse
import json
import math
import os
from typing import Any

from mxcore import _native
from mxcore._cli.arguments import integer, key_value, listed, real
from mxcore._cli.augmentation import per_channel
from mxcore._cli.console import CommandError, Progress, explain, say, show, show_table
from mxcore._cli.convert import files_of
from mxcore._folders import make_folder_for
from mxcore._serving import Model, Predictor
from mxcore.base import MXNetError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an .onnx file, or a checkpoint's prefix, file or folder")
    parser.add_argument("images", metavar="IMAGE", nargs="*", default=[], help="a JPEG, PNG, WebP or BMP file")
    parser.add_argument("--top", type=integer(1), default=5, metavar="K", help="how many classes to show (5)")
    parser.add_argument("--json", action="store_true", help="write a JSON list with an object for each picture")
    parser.add_argument("--epoch", type=integer(0), metavar="N", help="the checkpoint's number; by default the last")
    parser.add_argument("--threads", type=integer(1, 1024), metavar="N", help="by default, one for each processor")
    parser.add_argument("--device", default="cpu", metavar="NAME", help="where to compute, such as gpu:0 (cpu)")
    parser.add_argument(
        "--option", type=key_value, action="append", default=[], metavar="KEY=VALUE", help="such as precision=float16"
    )

    add = parser.add_argument_group("for an imported model", "Each replaces what the model has.").add_argument
    add("--labels", metavar="FILE", help="the class names, one on each line")
    add("--image-shape", type=listed(integer(1, 16384), 3), metavar="C,H,W", help="the model's input")
    add("--resize", type=integer(1, 16384), metavar="N", help="the shorter side before the middle is cut out")
    add("--stretch", action="store_true", help="scale the whole picture to the shape, and cut nothing")
    add("--rgb-mean", type=listed(real(), 1, 3), metavar="R,G,B", help="is taken from each pixel, of 0 to 255")
    add("--rgb-std", type=listed(real(1e-6), 1, 3), metavar="R,G,B", help="then divides it")
    add("--scale", type=real(), metavar="X", help="then multiplies it")
    add("--channel-order", choices=("rgb", "bgr"), help="as the model reads them")
    add("--save", metavar="PREFIX", help="write the model with all this under a new prefix, or as a new .onnx file")


def run(flags: argparse.Namespace) -> int:
    if not flags.images and flags.save is None:
        raise CommandError("give at least one IMAGE after the model")
    model = _completed(Model.load(flags.model, flags.epoch), flags)
    if flags.save is not None:
        _save(model, flags.save)
    predictor = model.predictor(**{"threads": flags.threads, "device": flags.device, **dict(flags.option)})
    results = []
    with Progress("classifying", len(flags.images)) as progress:
        for path in flags.images:
            results.append(_classify(predictor, path, flags.top))
            progress.advance(len(results))
    if flags.json:
        print("[" + ",\n ".join(map(json.dumps, results)) + "]")
    else:
        _show(results, named=bool(model.class_names))
    return int(any("error" in result for result in results))


def _completed(model: Model, flags: argparse.Namespace) -> Model:
    """With the flags' preprocessing and class names."""
    options: dict[str, Any] = dict(model.preprocessing)
    if flags.image_shape:
        options |= {"data_shape": flags.image_shape, "resize": min(flags.image_shape[1:])}
    if "data_shape" not in options:
        raise CommandError(
            f'"{flags.model}" does not say how a picture becomes its input; give --image-shape, such as 3,224,224, '
            "and the --rgb-mean and --rgb-std that it was trained with"
        )
    channels = int(str(options["data_shape"]).strip("([").split(",")[0])
    for kind, values in (("mean", flags.rgb_mean), ("std", flags.rgb_std)):
        options |= per_channel(kind, values, channels) if values else {}
    if flags.stretch:
        options |= {"stretch": True, "resize": None}
    options |= {key: vars(flags)[key] for key in ("resize", "scale", "channel_order") if vars(flags)[key] is not None}
    if options != model.preprocessing:
        model = model.with_preprocessing(**options)
    if flags.labels is not None:
        names = _native.class_names_load(flags.labels)
        try:
            model = model.with_class_names(names)
        except MXNetError as error:
            raise CommandError(f'--labels "{flags.labels}": {error}') from None
    return model


def _save(model: Model, prefix: str) -> None:
    paths = files_of(prefix)
    for path in paths:
        if os.path.lexists(path):
            raise CommandError(f'"{path}" exists; give --save a new prefix')
    make_folder_for(prefix)
    model.save(prefix)
    say(f"wrote {' and '.join(paths)}")


def _classify(predictor: Predictor, path: str, top: int) -> dict[str, Any]:
    try:
        if os.path.isdir(path):
            raise MXNetError(f"it is a folder; give its pictures, as in {os.path.join(path, '*.jpg')}")
        with open(path, "rb") as file:
            predictions = predictor.classify(file, top=top)
        if not all(math.isfinite(each.score) for each in predictions):
            raise MXNetError("the model's scores are not finite")
    except (MXNetError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else explain(error)
        cause = cause.removeprefix("image 0: ")  # the core's name for it
        say(f'mxcore predict: "{path}": {cause}')
        return {"image": path, "error": cause}
    # Seven digits are about all that float32 holds.
    best = [{"label": each.label, "name": each.name, "score": float(f"{each.score:.7g}")} for each in predictions]
    return {"image": path, "predictions": best}


def _show(results: list[dict[str, Any]], named: bool) -> None:
    for result in results:
        if "predictions" in result:
            show(result["image"])
            rows = [
                ("", f"{each['score']:7.2%}", each["label"], each["name"] * named) for each in result["predictions"]
            ]
            show_table(rows, "<>><")
