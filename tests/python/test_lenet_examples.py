"""The LeNet examples in C and in Python, and the same recipe through Module."""

import os
import re
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
MODULE_RECIPE = """
    mx.random.seed(1)
    train = mx.io.MNISTIter(*sys.argv[1:], batch_size=64)
    schedule = mx.lr_scheduler.CosineScheduler(2 * len(train), base_lr=0.05, warmup_steps=50)
    mx.mod.Module(mx.models.lenet(dropout=0.25)).fit(
        train,
        optimizer_params={"momentum": 0.9, "wd": 0.0001, "lr_scheduler": schedule},
        initializer=mx.init.Xavier(),
        epoch_end_callback=mx.callback.do_checkpoint("module"),
        num_epoch=2,
    )
"""


def test_c_trainer_and_module_write_the_same_bytes(run_python, tmp_path):
    data = CHECKOUT / "examples/data"
    subprocess.run([Path(os.environ["MXCORE_BUILD"], "examples/c/train_lenet"), data, tmp_path / "c", "2"], check=True)
    example = [sys.executable, CHECKOUT / "examples/python/train_lenet.py", "--data", data, "--epochs", "2"]
    report = subprocess.run(
        [*example, "--prefix", tmp_path / "new/trainer"], check=True, capture_output=True, text=True
    )
    run_python(MODULE_RECIPE, data / "train-images-idx3-ubyte.gz", data / "train-labels-idx1-ubyte.gz")

    assert "epoch 2/2" in report.stderr
    assert float(re.search(r"test accuracy ([\d.]+)", report.stdout)[1]) > 0.7
    expected = (tmp_path / "c-0002.params").read_bytes()
    assert (tmp_path / "new/trainer-0002.params").read_bytes() == expected
    assert (tmp_path / "module-0002.params").read_bytes() == expected
