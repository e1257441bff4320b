"""The checks of whole features: `check_parts.py NAME`."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from common import HERE, IS_REHEARSAL, expect, finish, size
from training import GPU, change_error, first_weights, pictures, train

import mxcore as mx


def device():
    total = (mx.nd.arange(1000, ctx=GPU) * 2).sum().asscalar()
    expect(total == 999_000, f"a sum on the GPU is {total}, expected 999000")
    if IS_REHEARSAL:
        finish(f"{mx.context.num_gpus()} devices of the test plug-in")
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    names = subprocess.run(query, capture_output=True, text=True, check=False).stdout if shutil.which(query[0]) else ""
    finish(f"{mx.context.num_gpus()} x {next(iter(names.splitlines()), 'a GPU')}")


def cudnn():
    """Without it, all other checks would pass on the kernels that stand in for it."""
    if IS_REHEARSAL:
        finish("the test plug-in has none", "skipped")
    net, data, weights = small_task()
    counts = []
    for cudnn_off in (False, True):
        with mx.Model(net, weights).predictor(device=GPU, cudnn_off=cudnn_off) as predictor:
            listing = predictor.explain(data=data.provide_data[0].shape)
        print(listing)
        counts.append(listing.lower().count("cudnn"))
    expect(counts[0] > 0, "no step uses cuDNN: libcudnn.so.9 was not found, or it refuses everything")
    expect(counts[1] == 0, "cuDNN is used in spite of cudnn_off")
    finish(f"{counts[0]} steps use {loaded('libcudnn.so')}")


def loaded(library):
    """Its path, if this process has it."""
    return next((word for word in Path("/proc/self/maps").read_text().split() if library in word), None)


def demo():
    subprocess.run([sys.executable, HERE / "write_pictures.py", HERE / "data", "pictures"], check=True)
    for line in (HERE / "demo.txt").read_text().splitlines():
        words = line.split()
        if words[1] == "train":
            words += ["--gpus", "0", *size([], ["--network", "mlp", "--num-epochs", "1"])]
        subprocess.run([sys.executable, "-m", *words], check=True)
    paths = sorted(Path("pictures/test").glob("*/*.png"))
    with mx.Model.load("run/fashion").predictor(device=GPU) as predictor:
        accuracy = np.mean([predictor.classify(path, top=1)[0].name == path.parent.name for path in paths])
    shutil.rmtree("pictures")
    summary = f"it names {accuracy:.1%} of {len(paths)} new pictures"
    expect(accuracy >= size(0.8, 0.6), f"{summary} only")
    finish(summary)


def small_task():
    net = mx.models.resnet(size(20, 8))
    data = pictures(size(256, 8), (3, size(32, 8), size(32, 8)), 4, size(64, 8))
    return net, data, first_weights(net, data)


def digests():
    net, data, weights = small_task()
    found = []
    for options in ({}, {"precision": "bfloat16"}, {"cudnn_off": True}):
        trained, _ = train(net, data, weights, size(20, 3), device=GPU, **options)
        expect(all(np.isfinite(each).all() for each in trained.values()), f"with {options}, weights are not finite")
        found.append(hashlib.sha256(b"".join(each.tobytes() for each in trained.values())).hexdigest()[:12])
    return " ".join(found)


def determinism():
    elsewhere = subprocess.run([sys.executable, __file__, "digests"], stdout=subprocess.PIPE, text=True, check=True)
    runs = [digests(), digests(), elsewhere.stdout.strip()]
    expect(len(set(runs)) == 1, f"the weights differ; those of float32, bfloat16 and no cuDNN are {runs}")
    finish("3 runs in 2 processes end with the same bytes, in float32, in bfloat16 and without cuDNN")


def mixed_precision():
    net, data, weights = small_task()
    exact, _ = train(net, data, weights, 1, device=GPU)
    notes = []
    for name, options in {"bfloat16": {}, "float16": {}, "tf32": {"precision": "float32", "tf32": True}}.items():
        options = {"device": GPU, "precision": name, **options}  # noqa: PLW2901
        error = change_error(train(net, data, weights, 1, **options)[0], exact, weights)
        trained, losses = train(net, data, weights, size(60, 20), **options)
        print(name, "a step's error", error, "losses", losses)
        # TF32 is only allowed, and a library may do without.
        expect(
            error > 1e-5 or name == "tf32", f"a step in {name} is within {error:.0e} of float32's, so it is not used"
        )
        expect(error < 0.5, f"a step in {name} differs from float32's by {error:.2f} of its size")
        expect(losses[-1] < losses[0] / 4, f"in {name} the loss goes from {losses[0]:.3f} to {losses[-1]:.3f}")
        expect(
            {each.dtype for each in trained.values()} == {np.dtype("float32")}, f"{name} has changed the weights' dtype"
        )
        notes.append(f"{name} {error:.0e}")
    finish(f"all learn; a step's distance from float32's: {', '.join(notes)}")


def nccl():
    gpus = [mx.gpu(index) for index in range(mx.context.num_gpus())]
    values = np.arange(100_003, dtype=np.float32)
    arrays = [mx.nd.array(values * (index + 1), each) for index, each in enumerate(gpus)]
    with mx.kv.create("nccl") as store:
        store.init(0, arrays[0])
        store.pushpull(0, arrays, arrays)
    for array in arrays:
        expect(
            np.array_equal(array.asnumpy(), values * sum(range(len(gpus) + 1))), f"the sum on {array.context} is wrong"
        )
    expect(loaded("libnccl.so") or IS_REHEARSAL, "NCCL was not loaded")

    net, data = mx.models.lenet(), pictures(size(64, 8), (1, 28, 28), 10)
    weights = first_weights(net, data)
    alone, _ = train(net, data, weights, 3, rate=0.001, device=GPU)
    error = change_error(train(net, data, weights, 3, rate=0.001, device=gpus, kvstore="nccl")[0], alone, weights)
    expect(error < 1e-2, f"training through the store differs from that on one GPU by {error:.0e}")
    reach = f"{len(gpus)} devices" if len(gpus) > 1 else "ONE device, so nothing travelled"
    finish(f"sums are exact, and training is within {error:.0e}, on {reach}")


CHECKS = {each.__name__.replace("_", "-"): each for each in (device, cudnn, demo, determinism, mixed_precision, nccl)}

if __name__ == "__main__":
    {**CHECKS, "digests": lambda: print(digests())}[sys.argv[1]]()
