import json

import pytest


def test_a_checkpoint_is_profiled_at_its_own_size(colours, mxcore, tmp_path):
    lines = mxcore(
        "bench", colours / "run/net", "--batch-size", 5, "--runs", 2, "--trace", "t.json"
    ).stdout.splitlines()
    assert lines[0].split() == ["ms", "%", "GFLOP/s", "calls", "phase", "step"]
    assert any('"fc1": matmul' in line for line in lines)
    assert ["input", "data", "5x3x16x16"] in [line.split() for line in lines]
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert sum(each["args"]["flops"] for each in events if each["name"] == "fc1") == 2 * (2 * 5 * 768 * 128)


@pytest.mark.parametrize("model", ["lenet", "net.onnx"])
def test_a_training_step_is_summed_by_phase(colours, mxcore, model):
    mxcore("convert", colours / "run/net", "net.onnx")
    table = mxcore("bench", model, "--train", "--by", "phase", "--runs", 1).stdout.partition("\n\n")[0]
    assert {"forward", "backward", "update", "total"} <= {line.split()[-1] for line in table.splitlines()}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["vgg16"], 'there is no model "vgg16"'),
        (["absent/net.onnx"], "absent/net.onnx"),
        (["resnet19"], "19"),
        (["lenet", "--option", "winograde=false"], "winograd"),
        (["lenet", "--shape", "image=1,1,28,28"], "image"),
    ],
)
def test_mistakes_are_named(refusal, arguments, cause):
    assert cause in refusal("bench", *arguments)
