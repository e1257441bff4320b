"""Converts a model between a checkpoint and ONNX, either way. The preprocessing and the class names go with it."""

import argparse
import os

from mxcore._cli.arguments import integer, named_shape
from mxcore._cli.console import CommandError, say
from mxcore._cli.prefix import checkpoints_of
from mxcore._folders import make_folder_for
from mxcore._serving import Model
from mxcore.base import MXNetError

# These would otherwise be taken for prefixes.
_OTHER_FORMATS = (".engine", ".h5", ".keras", ".mlmodel", ".npz", ".pb", ".pt", ".pth", ".safetensors", ".tflite")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="IN", help="an .onnx file; or a checkpoint's prefix, either of its files, or its folder")
    add("target", metavar="OUT", help="an .onnx file, or the prefix of a checkpoint")
    add("--epoch", type=integer(0), metavar="N", help="the number of the checkpoint to read; by default the last")
    add(
        "--shape",
        type=named_shape(least=-1),
        action="append",
        default=[],
        metavar="NAME=N,N",
        help="for ONNX: the shape of an input, in which -1 stays free; by default all stays free that can",
    )
    add("--detector", action="store_true", help="turn an SSD's training graph, such as SageMaker's, into its detector")
    add("--overwrite", action="store_true", help="replace files that are there already")


def run(flags: argparse.Namespace) -> int:
    paths = files_of(flags.target)
    is_onnx = paths == [flags.target]
    found = {} if is_onnx else checkpoints_of(flags.target)
    if last := max(found, default=0):
        raise CommandError(f'"{found[last]}" would be loaded in place of the new weights; choose another OUT')
    # A large model also writes external data, and a renamed model may still keep its weights under that name.
    for path in [*paths, f"{flags.target}.data"] if is_onnx else paths:
        if os.path.lexists(path) and not flags.overwrite:
            raise CommandError(f'"{path}" is there already; choose another OUT, or give --overwrite')
    model = Model.load(flags.source, flags.epoch)
    if flags.detector:
        model = model.as_detector()
    make_folder_for(flags.target)
    try:
        model.save(flags.target, input_shapes=dict(flags.shape))
    except MXNetError as error:
        raise CommandError(str(error).replace('option "input_shapes"', "flag --shape")) from None
    say(f"wrote {' and '.join(paths)}")
    return 0


def files_of(target: str) -> list[str]:
    """What `Model.save` writes."""
    if target.lower().endswith(_OTHER_FORMATS):
        raise CommandError(f'cannot write the format of "{target}"; give an .onnx file, or the prefix of a checkpoint')
    return [target] if target.lower().endswith(".onnx") else [f"{target}-symbol.json", f"{target}-0000.params"]
