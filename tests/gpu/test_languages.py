"""C, Java and Scala train Python's bytes on GPUs. The last two's programs are among their modules' tests."""

import os
from pathlib import Path

import pytest

import mxcore as mx
from tests.gpu.support import GPUS
from tests.languages.jvm import jvm_command

RUNS = {"one": {"device": GPUS[1]}, "two": {"device": GPUS[:2], "kvstore": "nccl"}}


def in_python(records, prefix, **options):
    data = mx.io.ImageRecordIter(records, data_shape=(3, 8, 8), batch_size=12, scale=1 / 256)
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc"), name="softmax")
    trainer = mx.Trainer(net, data, seed=1, precision="float16", cudnn_off=True, loss_scale_period=2, **options)
    trainer.fit(data, epochs=1, checkpoint=prefix, progress=False)
    return Path(f"{prefix}-0001.params").read_bytes()


@pytest.mark.parametrize("program", ["train_on_gpus", "org.mxcore.GpuMain", "org.mxcore.scala.GpuMain"])
def test_one_gpu_and_two_give_pythons_bytes(mpiexec, records, tmp_path, program):
    if program.startswith("org."):
        java, variables = jvm_command()
        result = mpiexec(None, *java, program, records, env=variables)
    else:
        result = mpiexec(None, Path(os.environ["MXCORE_BUILD"]) / "tests/gpu" / program, records)
    assert (result.returncode, result.stdout.split()) == (0, ["4", "2048.0", "2048.0"]), result.stderr
    for name, options in RUNS.items():
        expected = in_python(records, tmp_path / f"python-{name}", **options)
        assert (tmp_path / f"{name}-0001.params").read_bytes() == expected
