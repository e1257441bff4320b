import json

import pytest

import mxcore as mx
from tests.mxnet import detectors


def test_it_converts_either_way_and_the_other_commands_take_onnx(colours, mxcore):
    def best(model):
        (result,) = json.loads(mxcore("predict", model, colours / "val/red/0.png", "--json").stdout)
        return result["predictions"][0]["name"], result["predictions"][0]["score"]

    assert mxcore("convert", colours / "run/net", "net.onnx").stderr == "wrote net.onnx\n"
    mxcore("convert", "net.onnx", "back")
    _, score = best(colours / "run/net")
    assert best("net.onnx") == best("back") == ("red", pytest.approx(score, abs=1e-5))

    original, exported = (
        json.loads(mxcore("inspect", each, "--json").stdout) for each in (colours / "run", "net.onnx")
    )
    for fact in ("inputs", "parameters", "multiply_adds", "class_names"):
        assert exported[fact] == original[fact]


def test_it_asks_for_a_shape_and_replaces_no_file_unasked(mxcore, refusal, tmp_path):
    mx.Model(mx.sym.relu(mx.sym.var("data")), {}).save(tmp_path / "net")
    assert "give the flag --shape, such as data=" in refusal("convert", "net", "net.onnx")
    (tmp_path / "net.onnx").write_text("<html>")
    assert "--overwrite" in refusal("convert", "net", "net.onnx", "--shape", "data=-1,4")
    assert "not an ONNX model: it is an HTML" in refusal("inspect", "net.onnx")
    mxcore("convert", "net", "net.onnx", "--shape", "data=-1,4", "--overwrite")
    assert mx.Model.load(tmp_path / "net.onnx").predictor().run([[-1, 0, 1, 2]])[0].tolist() == [[0, 0, 1, 2]]


def test_it_puts_no_new_graph_before_the_later_weights_of_a_run(refusal, tmp_path):
    mx.Model(mx.sym.relu(mx.sym.var("data")), {}).save(tmp_path / "net")
    mx.Model(mx.sym.tanh(mx.sym.var("data")), {}).save(tmp_path / "run", 5)
    graph = (tmp_path / "run-symbol.json").read_text()
    assert '"run-0005.params" would be loaded' in refusal("convert", "net", "run", "--overwrite")
    assert (tmp_path / "run-symbol.json").read_text() == graph


def test_it_asks_before_it_may_replace_external_data(refusal, tmp_path):
    mx.Model(mx.sym.relu(mx.sym.var("data")), {}).save(tmp_path / "net")
    (tmp_path / "net.onnx.data").write_text("weights")
    assert '"net.onnx.data" is there already' in refusal("convert", "net", "net.onnx", "--shape", "data=-1,4")


def test_it_turns_a_training_graph_into_a_detector(mxcore, refusal, colours, tmp_path):
    symbol = detectors.training_graph(mx, detects=True)
    mx.Model(symbol, detectors.weights_of(symbol, detectors.SMALL)).save(tmp_path / "model_algo_1")
    mxcore("convert", "--detector", "model_algo_1", "detector")
    detector = mx.Model.load(tmp_path / "detector")
    assert (detector.input_names, detector.output_names) == (["data"], ["detection_output"])
    assert "it is no SSD" in refusal("convert", "--detector", colours / "run/net", "other")
