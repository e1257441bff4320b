"""`mxcore train` on several workers."""

import json
import os
import signal
import sys
import venv

import numpy as np
import pytest

import mxcore as mx


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """101 noisy pictures of 8x8 in three colours."""
    path = tmp_path_factory.mktemp("records") / "colours.rec"
    generator = np.random.default_rng(0)
    with mx.recordio.MXRecordIO(str(path), "w") as writer:
        for number in range(101):
            pixels = generator.integers(0, 150, (8, 8, 3), np.uint8)
            pixels[..., number % 3] += 100
            header = mx.recordio.IRHeader(0, number % 3, number, 0)
            writer.write(mx.recordio.pack(header, mx.image.imencode(pixels, ".png")))
    return path


@pytest.fixture
def train(records):
    words = [sys.executable, "-m", "mxcore", "train", "--data-train", records, "--data-val", records]
    return lambda flags: [*words, "--batch-size", 18, "--random-mirror", 1, "--data-nthreads", 1, *flags.split()]


def succeeded(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def epochs_in(path):
    events = [json.loads(line) for line in path.read_text().splitlines()]
    return [{key: each[key] for key in each if "second" not in key} for each in events if each["event"] == "epoch"]


def test_four_workers_on_101_records_train_as_one_does(mpiexec, train, tmp_path):
    flags = "--network mlp --num-epochs 2 --model-prefix"
    succeeded(mpiexec(None, *train(f"{flags} one")))
    output = succeeded(mpiexec(None, *train(f"{flags} four --workers 4"))).stdout
    assert output.count("epoch 2/2") == 1
    expected = epochs_in(tmp_path / "one-log.jsonl")
    assert [(each["step"], each["samples"]) for each in expected] == [(6, 101), (12, 101)]
    assert epochs_in(tmp_path / "four-log.jsonl") == [pytest.approx(each, abs=1e-5) for each in expected]
    one, four = (mx.Model.load(tmp_path / prefix).weights() for prefix in ("one", "four"))
    for name, weight in one.items():
        np.testing.assert_allclose(four[name].asnumpy(), weight.asnumpy(), atol=1e-5)


def test_workers_without_mpiexec_are_told_what_to_install(mpiexec, train, tmp_path):
    venv.create(tmp_path / "bare", system_site_packages=True, symlinks=True)
    command = [tmp_path / "bare/bin/python", *train("--model-prefix net --workers 2")[1:]]
    result = mpiexec(None, *command, env={"PATH": tmp_path / "bare/bin"})
    assert result.returncode == 1
    assert 'there is no mpiexec; install MPICH, with "pip install mpich"' in result.stderr
    assert "Traceback" not in result.stderr


def test_sigterm_to_any_process_saves_and_only_the_first_rank_needs_the_files(mpiexec, train, tmp_path):
    flags = "--num-layers 8 --num-epochs 37 --save-steps 5 --keep 2 --gc-type 2bit --disp-batches 1 --resume"
    succeeded(mpiexec(2, *train(f"{flags} --model-prefix whole/net")))

    for rank in (1, None):
        job = mpiexec.start(None, *train(f"{flags} --model-prefix parts/net --workers 2"))
        job.wait_until(lambda job=job: "batch " in job.stdout)
        os.kill(job.process.pid if rank is None else job.pids()[rank], signal.SIGTERM)
        result = job.wait()
        assert result.returncode == 128 + signal.SIGTERM, result.stdout + result.stderr
        assert result.stderr.count("to go on, run the same command") == 1
        assert "BAD TERMINATION" not in result.stdout
    (tmp_path / "elsewhere").mkdir()
    command = train(f"{flags} --model-prefix parts/net")
    succeeded(mpiexec(1, *command, ":", "-n", 1, "-wdir", tmp_path / "elsewhere", *command))

    assert list((tmp_path / "elsewhere").iterdir()) == []
    whole, parts = (
        {path.name: path.read_bytes() for path in tmp_path.glob(f"{run}/net-0*")} for run in ("whole", "parts")
    )
    assert sorted(whole) == ["net-0220.params", "net-0220.states", "net-0222.params", "net-0222.states"]
    assert parts == whole
    assert epochs_in(tmp_path / "parts/net-log.jsonl") == epochs_in(tmp_path / "whole/net-log.jsonl")


def test_asynchronous_workers_go_on_from_weights_alone(mpiexec, train, tmp_path):
    network = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc"), name="softmax")
    weights = {"fc_weight": mx.nd.zeros((3, 192)), "fc_bias": mx.nd.array([10, 10, 10])}
    mx.model.save_checkpoint(tmp_path / "old", 1, network, weights, {})
    flags = "--model-prefix old --load-epoch 1 --image-shape 3,8,8 --num-epochs 3 --rgb-std 60 --lr 0.01"
    succeeded(mpiexec(None, *train(f"{flags} --workers 2 --kv-store dist_async --optimizer dcasgd")))
    epochs = epochs_in(tmp_path / "old-log.jsonl")
    assert [(each["epoch"], each["samples"]) for each in epochs] == [(2, 101), (3, 101)]
    assert epochs[-1]["validation_accuracy"] == 1
    assert mx.Model.load(tmp_path / "old", 3).weights()["fc_bias"].asnumpy().mean() == pytest.approx(10, abs=0.1)

    refused = mpiexec(2, *train("--model-prefix old"))
    assert refused.returncode == 1
    assert "add --resume" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_asynchronous_workers_number_checkpoints_alike_when_one_gets_only_padding(mpiexec, train, tmp_path):
    flags = "--network mlp --batch-size 16 --num-epochs 2 --lr 0.01 --save-steps 10 --model-prefix net"
    succeeded(mpiexec(None, *train(f"{flags} --workers 2 --kv-store dist_async")))
    assert sorted(path.stem for path in tmp_path.glob("*.params")) == ["net-0007", "net-0010", "net-0014"]
