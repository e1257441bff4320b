import json
import shutil
import signal
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import mxcore as mx


def events(path, *kinds):
    """Without the times, which differ from run to run."""
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    return [{key: each[key] for key in each if "second" not in key} for each in lines if each["event"] in kinds]


def write_records(path, labels, picture):
    with mx.recordio.MXRecordIO(str(path), "w") as writer:
        for number, label in enumerate(labels):
            writer.write(mx.recordio.pack(mx.recordio.IRHeader(0, label, number, 0), picture(number)))


def noise(height, width):
    return mx.image.imencode(np.random.default_rng(height).integers(0, 256, (height, width, 3), np.uint8), ".png")


@pytest.fixture
def small(colours):
    """The flags of a short run."""
    return ["train", "--data-train", colours / "train.rec", "--network", "mlp", "--num-epochs", 2]


def test_it_works_out_the_counts_and_learns(colours):
    assert "45 pictures, 12 for validation, 3 classes, as 3x16x16" in (colours / "output.txt").read_text()
    epochs = events(colours / "run/net-log.jsonl", "epoch")
    assert [(each["epoch"], each["step"], each["samples"]) for each in epochs] == [(n, 3 * n, 45) for n in (1, 2, 3, 4)]
    assert epochs[-1]["loss"] < epochs[0]["loss"] / 2
    assert epochs[-1]["validation_accuracy"] == epochs[-1]["validation_top_k_accuracy_2"] == 1


def test_the_logged_validation_loss_is_that_of_serving_the_checkpoint(colours):
    model = mx.Model.load(colours / "run/net", 1)
    assert model.class_names == ["blue", "green", "red"]
    predictor = model.predictor()
    pictures = colours.glob("val/*/*.png")
    scores = [each.score for path in pictures for each in predictor.classify(path) if each.name == path.parent.name]
    logged = events(colours / "run/net-log.jsonl", "epoch")[0]["validation_loss"]
    assert -np.log(scores).mean() == pytest.approx(logged, abs=1e-5)


def test_the_plot_follows_the_log(colours):
    lines = ElementTree.parse(colours / "run/net-plot.svg").findall("{*}polyline")
    assert len(lines) == 4
    heights = [-float(point.split(",")[1]) for point in lines[0].get("points").split()]
    losses = [each["loss"] for each in events(colours / "run/net-log.jsonl", "epoch")]
    assert np.corrcoef(heights, losses)[0, 1] > 0.9999


def test_stopping_twice_and_resuming_gives_an_unbroken_run(colours, mxcore, tmp_path):
    flags = ["train", "--data-train", colours / "train.rec", "--data-val", colours / "val.rec", "--num-layers", "8"]
    flags += ["--batch-size", "4", "--num-epochs", "12", "--disp-batches", "5", "--threads", "1", "--save-period", "6"]
    mxcore(*flags, "--model-prefix", "whole/net", "--data-nthreads", 1)
    flags += ["--model-prefix", "parts/net", "--resume", "--data-nthreads", "3"]
    for number in (signal.SIGINT, signal.SIGTERM):
        command = [sys.executable, "-m", "mxcore", *flags]
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
            next(line for line in run.stdout if "batch 5/" in line)
            run.send_signal(number)
            run.stdout.close()  # as a `tee` that the signal also ends
            assert "--resume" in run.stderr.read()
        assert run.returncode == 128 + number
    with (tmp_path / "parts/net-log.jsonl").open("a") as log:
        log.write('{"event": "batch", "epoch": 12, "step": 140}\n{"event": "ba')  # as after a kill
    mxcore(*flags)

    for name in ("net-symbol.json", "net-0006.params", "net-0012.params", "net-0012.states", "net-plot.svg"):
        assert (tmp_path / "parts" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes(), name
    whole, parts = (tmp_path / folder / "net-log.jsonl" for folder in ("whole", "parts"))
    assert events(parts, "batch", "epoch") == events(whole, "batch", "epoch")
    assert len(events(parts, "interrupted")) == 2


def test_the_seed_matters_and_each_run_without_a_prefix_gets_its_own(small, mxcore, tmp_path):
    mxcore(*small, "--seed", 1)
    mxcore(*small, "--seed", 2)
    assert len({(tmp_path / f"runs/{run}/model-0002.params").read_bytes() for run in (1, 2)}) == 2


def test_devices_and_pieces_give_the_run_of_whole_batches(small, mxcore, tmp_path):
    mxcore(*small, "--model-prefix", "whole", "--batch-size", 16)
    mxcore(*small, "--model-prefix", "split", "--batch-size", 6, "--macrobatch-size", 16, "--devices", "cpu:0,cpu:1")
    whole, split = (events(tmp_path / f"{name}-log.jsonl", "start", "epoch") for name in ("whole", "split"))
    assert (split[0]["settings"]["batch_size"], split[0]["settings"]["accumulate"]) == (16, 3)
    assert split[1:] == [pytest.approx(each, abs=1e-5) for each in whole[1:]]


def test_checkpoints_by_step_keep_their_numbering_and_only_the_last_stay(small, mxcore, tmp_path):
    flags = [*small, "--model-prefix", "net", "--resume", "--keep", 3]
    mxcore(*flags, "--save-steps", 2)
    assert sorted(path.name for path in tmp_path.glob("*.params")) == [f"net-000{n}.params" for n in (3, 4, 6)]
    assert "net-0009.params" in mxcore(*flags, "--num-epochs", 3).stdout
    assert sorted(path.name for path in tmp_path.glob("*.states")) == [f"net-000{n}.states" for n in (4, 6, 9)]


def test_the_rate_follows_mxnets_flags(small, mxcore, tmp_path):
    flags = "--num-epochs 3 --lr 0.03 --lr-factor 0.5 --lr-step-epochs 2 --warmup-epochs 1 --disp-batches 1"
    mxcore(*small, *flags.split(), "--model-prefix", "net", "--kv-store", "device", "--gpus", "", "--dtype", "float32")
    rates = [each["lr"] for each in events(tmp_path / "net-log.jsonl", "batch")]
    assert rates == pytest.approx([0.01, 0.02, 0.03, 0.03, 0.03, 0.03, 0.015, 0.015, 0.015])


def test_a_loss_that_is_not_finite_stops_it_and_spoils_no_checkpoint(colours, small, mxcore, tmp_path):
    shutil.copytree(colours / "run", tmp_path / "run")
    result = mxcore(*small, "--model-prefix", "run/net", "--resume", "--num-epochs", 9, "--lr", 1e30, status=1)
    assert "note: rate was" in result.stderr
    assert "not finite in epoch 5" in result.stderr
    assert "run/net-0004.params" in result.stderr
    contents = [{path.name: path.read_bytes() for path in run.glob("run/net-0*")} for run in (colours, tmp_path)]
    assert contents[0] == contents[1]


def test_it_goes_on_from_a_checkpoint_that_has_only_weights(colours, small, mxcore, refusal, tmp_path):
    network = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc"), name="out")
    weights = {"fc_weight": mx.nd.zeros((3, 768)), "fc_bias": mx.nd.array([1, 2, 3])}
    mx.model.save_checkpoint(tmp_path / "old", 1, network, weights, {})
    flags = [*small, "--model-prefix", "old", "--load-epoch", 1, "--lr", 0]
    assert "--image-shape" in mxcore(*flags, status=1).stderr
    mxcore(*flags, "--image-shape", "3,16,16")
    model = mx.Model.load(tmp_path / "old", 2)
    assert model.weights()["fc_bias"].asnumpy().tolist() == [1, 2, 3]
    assert model.class_names == ["blue", "green", "red"]
    assert "std_r" not in model.preprocessing
    assert [each["epoch"] for each in events(tmp_path / "old-log.jsonl", "epoch")] == [2]
    assert '"old-0002.params" is later' in refusal(*flags)
    mxcore(*flags, "--resume", "--num-epochs", 3)
    assert [(each["epoch"], each["step"]) for each in events(tmp_path / "old-log.jsonl", "epoch")] == [(2, 3), (3, 6)]


def test_a_graph_without_a_loss_gets_one(small, mxcore, tmp_path):
    mx.sym.softmax(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3)).save(tmp_path / "own.json")
    mxcore(*small, "--network", "own.json", "--optimizer", "adam", "--model-prefix", "net")
    assert events(tmp_path / "net-log.jsonl", "epoch")[-1]["accuracy"] > 0.9


def test_photographs_without_names_or_an_index_and_with_a_bad_record(mxcore, tmp_path):
    write_records(tmp_path / "a.rec", [0, 4, 1, 1] * 2, lambda n: b"junk" if n == 2 else noise(120 + n, 150))
    flags = ["train", "--data-train", "a.rec", "--network", "mlp", "--num-epochs", 1, "--model-prefix", "net"]
    assert "a.rec" in mxcore(*flags, status=1).stderr
    output = mxcore(*flags, "--skip-bad-records").stdout
    assert "5 classes, as 3x112x112" in output
    assert "--random-resized-crop 1" in output
    assert [(each["samples"], each["skipped"]) for each in events(tmp_path / "net-log.jsonl", "epoch")] == [(7, 1)]
    assert mx.Model.load(tmp_path / "net").preprocessing["resize"] == "128"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--gpus 99", "gpu:99"),
        ("--gpus 0 --devices cpu:0", "both say where"),
        ("--option seed=1", "--option seed is unknown"),
        ("--workers 2 --kv-store device", "--kv-store device is for one process"),
        ("--macrobatch-size 64", "needs --batch-size"),
        ("--resume", "needs the run's --model-prefix"),
        ("--data-train absent.rec", "absent.rec"),
        ("--network vgg", 'no --network "vgg"'),
        ("--network lenet --image-shape 3,8,8", "lenet cannot take --image-shape 3,8,8"),
        ("--num-classes 1000", "has 3 names"),
        ("--model-prefix /dev/null/net", 'cannot write under --model-prefix "/dev/null/net"'),
        ("--model-prefix {colours}/run/net", "add --resume"),
        ("--model-prefix {colours}/run/net --resume --rgb-mean 9", "mean_b=9"),
    ],
)
def test_a_mistake_is_refused_before_training(colours, small, refusal, tmp_path, flags, cause):
    assert cause in refusal(*small, *flags.format(colours=colours).split())
    assert list(tmp_path.iterdir()) == []


def test_validation_data_with_other_classes_is_refused(colours, small, refusal, tmp_path):
    shutil.copy(colours / "val.rec", tmp_path)
    (tmp_path / "val.classes").write_text("blue\nred\n")
    assert 'class 1 is "green" in the training data, but "red"' in refusal(*small, "--data-val", "val.rec")
