"""`mxcore train` and `predict` with GPUs."""

import json

import pytest

import mxcore as mx
from tests.gpu.support import assert_close


@pytest.fixture
def train(mpiexec, records, tmp_path):
    def run(prefix, flags=""):
        """The weights and the last epoch's figures."""
        usual = "--network mlp --image-shape 3,8,8 --batch-size 12 --num-epochs 2 --disp-batches 2 --lr 0.01"
        data = ["--data-train", records, "--data-val", records]
        result = mpiexec(None, "mxcore", "train", *data, *f"{usual} --model-prefix {prefix} {flags}".split())
        assert result.returncode == 0, result.stderr
        last = json.loads((tmp_path / f"{prefix}-log.jsonl").read_text().splitlines()[-1])
        weights = {name: each.asnumpy() for name, each in mx.Model.load(tmp_path / prefix).weights().items()}
        return weights | {key: last[key] for key in ("loss", "accuracy", "validation_loss", "samples")}

    return run


def test_the_weights_and_the_log_are_the_cpus(train):
    expected = train("cpu")
    assert_close(train("one", "--gpus 2 --option tf32=false --option cudnn_off=true"), expected)
    assert_close(train("two", "--gpus 0,1 --kv-store nccl"), expected)
    assert_close(train("workers", "--gpus 1,3 --workers 2 --kv-store nccl"), expected)


def test_mixed_precision_trains_a_model_that_predicts_on_a_gpu(train, mpiexec, records):
    assert train("net", "--gpus 0 --dtype float16 --option loss_scale=64")["validation_loss"] < 0.7
    flags = ["--device", "gpu:1", "--option", "precision=bfloat16", "--json"]
    result = mpiexec(None, "mxcore", "predict", "net", records.with_name("red.png"), *flags)
    assert json.loads(result.stdout)[0]["predictions"][0]["name"] == "red", result.stderr
