"""The flags of `mxcore train`. They have the names of MXNet's train_imagenet.py."""

import argparse
from typing import Any

from mxcore._cli import augmentation, fine_tuning, recipe
from mxcore._cli.arguments import integer, key_value, listed, real, switch
from mxcore._cli.console import CommandError

OPTIMIZERS = ("sgd", "nag", "adam", "adamw", "adagrad", "rmsprop", "lars", "dcasgd")
STORES = ("local", "device", "nccl", "dist_sync", "dist_async", "dist", "dist_device_sync", "dist_sync_device")
PRECISIONS = ("float32", "bfloat16", "float16")
COMPRESSIONS = ("none", "bfloat16", "2bit")
INITIALIZERS = ("default", "xavier", "msra", "orthogonal", "normal", "uniform", "one", "zero")

# The trainer's options that have no flag of their own.
_KERNEL_OPTIONS = ("cudnn_off", "cudnn_tune", "deterministic", "tf32", "winograd", "workspace")
_OPTIONS = ("bucket_bytes", "loss_scale", "loss_scale_period", *_KERNEL_OPTIONS)

# Flag: the values that change nothing, and why others cannot work.
_LIMITED = {
    "benchmark": (("0",), "the command trains on record files only"),
    "monitor": (("0",), "there is no monitor of a network's arrays"),
    "warmup-strategy": (("linear",), "the warm-up is linear"),
    "loss": (("", "ce", "nll", "ce,nll", "nll,ce"), "the loss that is reported is the cross-entropy"),
    "profile-worker-suffix": (("",), "use mxcore bench --train"),
    "profile-server-suffix": (("",), "use mxcore bench --train"),
}


def add_flags(parser: argparse.ArgumentParser) -> None:
    def add(flag: str, parse: Any, metavar: str, text: str, **others: Any) -> None:
        group.add_argument(flag, type=parse, metavar=metavar, help=text, **others)

    group = parser.add_argument_group("data")
    add("--data-train", str, "FILE", "the training records, as `mxcore pack` writes them", required=True)
    add("--data-val", str, "FILE", "the validation records")
    add("--data-train-idx", str, "FILE", "their index; by default the .idx beside them, if any")
    add("--data-val-idx", str, "FILE", "likewise")
    add("--num-classes", integer(2, 2**24), "N", "by default, as many as there are names or labels")
    add("--num-examples", integer(1), "N", "only checked: the records are counted")
    add("--rgb-mean", listed(real(), 1, 3), "R,G,B", "is taken from each pixel; by default ImageNet's")
    add("--rgb-std", listed(real(1e-6), 1, 3), "R,G,B", "divides each pixel; by default ImageNet's")
    add("--data-nthreads", integer(1, 1024), "N", "threads that decode; they change no result")
    group.add_argument("--skip-bad-records", action="store_true", help="count bad records, and train on the others")
    add("--test-io", switch, "0|1", "1 only times reading one epoch")

    group = parser.add_argument_group("network")
    add("--network", str, "NAME", f"{', '.join(recipe.NETWORKS)}, or a symbol's .json file; by default resnet")
    add("--num-layers", integer(1, 2000), "N", "the depth; by default a ResNet has 18, or 20 up to 48 pixels")
    add("--initializer", str.lower, "NAME", ", ".join(INITIALIZERS), choices=INITIALIZERS, default="default")
    add("--pretrained", str, "NAME", "fine-tune a model: timm/resnet18.a1_in1k, timm/resnet50.a1_in1k, or a path")
    group.add_argument("--freeze", action="store_true", help="train only the pretrained model's new last layer")

    group = parser.add_argument_group("training")
    add("--num-epochs", integer(1, 10**6), "N", "by default 30, or up to 100 for few pictures; 5 to fine-tune")
    add("--batch-size", integer(1, 2**20), "N", "of all workers; by default from 16 to 128, by the number of pictures")
    add("--optimizer", str.lower, "NAME", ", ".join(OPTIMIZERS), choices=OPTIMIZERS, default="sgd")
    add("--lr", real(0), "RATE", "the rate; by default it follows the optimizer and the batch size")
    add("--lr-step-epochs", _schedule, "N,N", "the epochs after which it drops, or pow2; by default a cosine")
    add("--lr-factor", real(0), "X", "what each drop multiplies it by (0.1); 1 keeps it constant")
    add("--warmup-epochs", real(0), "N", "how long it rises from 0; by default a twentieth of the run, up to 5")
    add("--mom", real(0, 1), "X", "the momentum of sgd, nag, lars and dcasgd (0.9)", default=0.9)
    add("--wd", real(0), "X", "the weight decay (0.0001)", default=0.0001)
    add(
        "--seed", integer(0, 2**31 - 1), "N", "decides the first weights, the order and the augmentation (0)", default=0
    )
    add("--threads", integer(1, 1024), "N", "threads that compute; another number changes the last bits")
    add("--gpus", listed(integer(0, 1023)), "N,N", "the GPUs to train on; by default the CPU does")
    add(
        "--dtype",
        str.lower,
        "TYPE",
        "bfloat16 or float16 for mixed precision, with float32 weights",
        choices=PRECISIONS,
    )
    add("--option", key_value, "KEY=VALUE", "such as tf32=true or cudnn_tune=fastest", action="append", default=[])

    group = parser.add_argument_group("in parallel")
    add("--workers", integer(1, 1024), "N", "train in N processes on this machine; for several machines, use mpiexec")
    add("--devices", _words, "A,B", "split each worker's rows over these, such as cpu:0,cpu:1")
    add(
        "--kv-store",
        str.lower,
        "TYPE",
        "dist_sync (the default for several workers), dist_async or nccl",
        choices=STORES,
    )
    add("--gc-type", str.lower, "TYPE", f"how gradients travel: {', '.join(COMPRESSIONS)}", choices=COMPRESSIONS)
    add("--gc-threshold", real(1e-30), "X", "the size of each value that 2bit sends (0.5)")
    add("--timeout", real(1), "SECONDS", "how long a worker may be silent before the job ends (300)")
    add("--accumulate", integer(1, 4096), "N", "run a batch in N pieces, one after another, to save memory", default=1)
    add("--macrobatch-size", integer(0, 2**20), "N", "step on batches of N, in pieces of --batch-size")

    group = parser.add_argument_group("results")
    add("--model-prefix", str, "PREFIX", "the start of the paths of checkpoints, log and plot; by default runs/N/model")
    add("--save-period", integer(1), "N", "epochs between checkpoints; by default 1, or more if epochs are short")
    add("--save-steps", integer(1), "N", "also save every N steps, and number all checkpoints by step")
    add("--save-minutes", real(1e-6), "N", "also save every N minutes, likewise")
    add("--keep", integer(1), "K", "keep only the last K checkpoints")
    add("--top-k", integer(0), "K", "also report how often the label is among the K best classes", default=0)
    add("--disp-batches", integer(1), "N", "batches between reports (20)")
    group.add_argument("--resume", action="store_true", help="go on from the prefix's last checkpoint, if it has one")
    add("--load-epoch", integer(0), "N", "go on from this checkpoint, which may be MXNet's")

    augmentation.add_flags(parser)
    for flag in _LIMITED:
        parser.add_argument(f"--{flag}", help=argparse.SUPPRESS)


def _words(text: str) -> list[str]:
    return [each.strip() for each in text.split(",")]


def _schedule(text: str) -> tuple[float, ...] | str:
    if text in ("cosine", "pow2"):
        return text
    epochs = listed(real(0))(text)
    if 0 in epochs or list(epochs) != sorted(set(epochs)):
        raise argparse.ArgumentTypeError(f'"{text}" is not a list of rising epochs, such as 30,60')
    return epochs


def apply_macrobatch(flags: argparse.Namespace) -> None:
    """Says what MXNet's flag asks for in terms of --batch-size and --accumulate."""
    if not flags.macrobatch_size:
        return
    if flags.batch_size is None or flags.accumulate != 1:
        raise CommandError("--macrobatch-size needs --batch-size, the size of its pieces, and no --accumulate")
    if flags.macrobatch_size > flags.batch_size:
        flags.accumulate, flags.batch_size = -(-flags.macrobatch_size // flags.batch_size), flags.macrobatch_size


def refuse_what_cannot_work(flags: argparse.Namespace) -> None:
    for flag, (harmless, reason) in _LIMITED.items():
        value = vars(flags)[flag.replace("-", "_")]
        if value is not None and value.lower() not in harmless:
            raise CommandError(f"--{flag} {value} cannot be used: {reason}")
    if flags.gpus and flags.devices:
        raise CommandError("--gpus and --devices both say where to train; give one")
    for key, _ in flags.option:
        if key not in _OPTIONS:
            raise CommandError(f"--option {key} is unknown; there are {', '.join(_OPTIONS)}")
    fine_tuning.check_flags(flags)
    if flags.model_prefix is None and (flags.resume or flags.load_epoch is not None):
        raise CommandError(f"{'--resume' if flags.resume else '--load-epoch'} needs the run's --model-prefix")
    if flags.data_val_idx and not flags.data_val:
        raise CommandError("--data-val-idx needs --data-val")
