"""ncnn, held to float32: by default it and its converter, pnnx, would store float16 or bfloat16."""

import importlib.metadata
import subprocess
import tempfile
from pathlib import Path

import ncnn
import numpy as np

from benchmarks.job import Array, Contender, Job

_NARROW_FORMS = ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage")


def prepare(job: Job) -> None:
    converter = str(importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx"))
    shape = [1, *job.array("data").shape[1:]]
    # It writes several other forms of the model beside the one that it reads.
    with tempfile.TemporaryDirectory(dir=job.folder) as scratch:
        source = Path(scratch, "network.onnx")
        source.symlink_to(job.onnx_file(one_image=True))
        command = [converter, source.name, f"inputshape={shape}".replace(" ", ""), "fp16=0"]
        result = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise RuntimeError(f"pnnx failed with status {result.returncode}:\n{result.stderr}")
        for name in ("network.ncnn.param", "network.ncnn.bin"):
            Path(scratch, name).replace(job.folder / name)


def inference(job: Job) -> Contender:
    """It takes one image at a time."""
    net = ncnn.Net()
    net.opt.num_threads = job.threads
    net.opt.use_vulkan_compute = False
    net.opt.use_winograd_convolution = job.setting != "no Winograd"
    for form in _NARROW_FORMS:
        setattr(net.opt, f"use_{form}", False)
    prefix = job.folder / "network.ncnn"
    if net.load_param(f"{prefix}.param") != 0 or net.load_model(f"{prefix}.bin") != 0:
        raise RuntimeError(f"ncnn cannot load {prefix}.param")
    images = [ncnn.Mat(image).clone() for image in job.array("data")]
    results: dict[str, Array] = {}

    def predict(image: object) -> Array:
        with net.create_extractor() as extractor:
            extractor.input("in0", image)
            return np.array(extractor.extract("out0")[1]).ravel()

    def step() -> None:
        results["output"] = np.stack([predict(image) for image in images])

    return Contender(ncnn.__version__, step, lambda: results)
