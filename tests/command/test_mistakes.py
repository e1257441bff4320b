"""What newcomers type by mistake gets one line that says what to type, and loses nothing."""

import shutil

import numpy as np
import pytest

import mxcore as mx


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("train --data_train a.rec", "no flag --data_train; did you mean --data-train?"),
        ("train --data-train a.rec --learning-rate=0.1", "no flag --learning-rate; did you mean --lr?"),
        ("pack a b --epochs 3", "no flag --epochs (see"),
        ("train --data-train a.rec --image-shape 3x32x32", "is not 3 numbers with commas between them"),
    ],
)
def test_a_wrong_flag(refusal, words, expected):
    assert expected in refusal(*words.split(), status=2)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("train --data-train pets", 'there is no "pets"; did you mean "pets_train.rec"?'),
        ("train --data-train pets_train.rec --network resnet50", "give --network resnet --num-layers 50"),
        ("train --data-train pets_train.rec --pretrained resnet18", "did you mean timm/resnet18.a1_in1k?"),
        ("pack pets run", "unlike im2rec, pack takes the pictures' folder or list first"),
        ("predict run/net run", "it is a folder; give its pictures, as in run/*.jpg"),
        ("predict run/net pets_train.rec", 'predict: "pets_train.rec": the '),
        ("convert run/net net.pt", 'cannot write the format of "net.pt"'),
        ("convert run/net pets_train.rec/net.onnx", "a part of the path is not a folder"),
    ],
)
def test_a_wrong_name(colours, refusal, tmp_path, words, expected):
    shutil.copy(colours / "train.rec", tmp_path / "pets_train.rec")
    (tmp_path / "run").symlink_to(colours / "run")
    assert expected in refusal(*words.split())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pets_train.rec", "run"]


@pytest.mark.parametrize(
    "words",
    [
        "convert run/net new/in/net.onnx",
        "predict run/net --save new/in/net.onnx",
        "preview val.rec new/in/sheet.png",
        "bench run/net --runs 1 --trace new/in/trace.json",
    ],
)
def test_a_missing_folder_is_made(colours, mxcore, tmp_path, words):
    for name in ("run", "val.rec"):
        (tmp_path / name).symlink_to(colours / name)
    mxcore(*words.split())
    assert (tmp_path / words.split()[-1]).stat().st_size > 0


def test_preview_replaces_no_picture_unasked(colours, mxcore, refusal, tmp_path):
    (tmp_path / "photo.png").write_bytes(b"mine")
    assert "give --overwrite" in refusal("preview", colours / "val.rec", "photo.png")
    assert (tmp_path / "photo.png").read_bytes() == b"mine"
    mxcore("preview", colours / "val.rec", "photo.png", "--overwrite")
    assert (tmp_path / "photo.png").read_bytes().startswith(b"\x89PNG")


def test_pack_notices_splits_in_the_place_of_classes(colours, mxcore, tmp_path):
    for part in ("train", "val"):
        shutil.copytree(colours / "val", tmp_path / "set" / part)
    assert 'if those are splits, pack each by itself, such as "set/train"' in mxcore("pack", "set", "all").stderr
    assert not mxcore("pack", "set/train", "train").stderr


def test_resuming_a_prefix_without_checkpoints_says_so(colours, mxcore):
    flags = ["--data-train", colours / "val.rec", "--network", "mlp", "--model-prefix", "nett", "--resume"]
    assert "afresh, since nett has no checkpoint" in mxcore("train", *flags, "--num-epochs", 1).stdout
    assert "afresh" not in mxcore("train", *flags, "--num-epochs", 2).stdout


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--network lenet", 'it is of another graph: it has no weight "conv1_weight". Give the --network of that run'),
        ("--image-shape 3,8,8", 'it was trained on other inputs: its weight "fc1_weight" is float32[128, 768], but'),
    ],
)
def test_resuming_with_other_weights_names_the_cause(colours, refusal, tmp_path, flags, expected):
    shutil.copytree(colours / "run", tmp_path / "run")
    same = ["--data-train", colours / "train.rec", "--model-prefix", "run/net", "--resume"]
    assert expected in refusal("train", *same, *flags.split())


def test_labels_that_are_not_finite_are_kept_with_a_note(colours, mxcore, tmp_path):
    (tmp_path / "a.lst").write_text("0\t1\tnan\t0.png\n1\t-inf\t2\t1.png\n2\t0\t2\t2.png\n")
    root = ["--root", colours / "val/red"]
    assert 'infinite for 1 picture, such as "1.png"' in mxcore("pack", "a.lst", "first", *root).stderr
    assert 'infinite for 2 pictures, such as "0.png"' in mxcore("pack", "a.lst", "all", *root, "--pack-label").stderr
    data = mx.io.ImageRecordIter(tmp_path / "all.rec", data_shape=(3, 8, 8), batch_size=3, label_width=2)
    np.testing.assert_array_equal(next(data).label[0].asnumpy(), [[1, np.nan], [-np.inf, 2], [0, 2]])
    assert "  1 non-finite\n" in mxcore("inspect", "all.rec").stdout
