"""Models, lists and pictures from elsewhere reach no other file, run no code and steer no terminal."""

import json
import os
import pickle
import unicodedata
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest

import mxcore as mx

NAMES = ["{json", "\x1b]0;title\x07", "\x9b2J", "\u202egnp", "<svg>&", " cat", '"cat"', "\ufeff", "a\\..\\b", "=1+1"]


def write_picture(path, shade=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(mx.image.imencode(np.full((8, 8, 3), shade, np.uint8), ".png"))


def expect_only_text(shown):
    assert not {each for each in shown if unicodedata.category(each) == "Cc" or each == "\u202e"} - {"\n"}, shown


def edited_model(colours, folder, edit):
    """A copy of the trained model, as FOLDER/net. `edit` gets the nodes of its graph."""
    graph = json.loads((colours / "run/net-symbol.json").read_text())
    edit(graph["nodes"])
    folder.mkdir()
    (folder / "net-symbol.json").write_text(json.dumps(graph))
    (folder / "net-0004.params").write_bytes((colours / "run/net-0004.params").read_bytes())


@pytest.mark.parametrize("exists", [False, True])
def test_a_model_cannot_name_a_mean_image_to_read_or_write(refusal, colours, tmp_path, exists):
    def edit(nodes):
        nodes[0]["attrs"]["__preprocessing__"] += f"\nmean_img={tmp_path / 'private.nd'}"

    edited_model(colours, tmp_path / "model", edit)
    if exists:
        mx.nd.save(tmp_path / "private.nd", mx.nd.zeros((3, 16, 16)))
    before = sorted(tmp_path.rglob("*"))
    train = ("train", "--data-train", colours / "train.rec")
    assert "names no file" in refusal(*train, "--pretrained", "model/net")
    assert "names no file" in refusal(*train, "--model-prefix", "model/net", "--load-epoch", 4)
    assert "names no file" in refusal("predict", "model/net", "--scale", 2, "--save", "copy")
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    "path", ["../private/a.png", "..\\private\\a.png", "{}/private/a.png", "link/../private/a.png"]
)
def test_a_list_leads_out_of_its_root_only_with_permission(mxcore, refusal, tmp_path, path):
    write_picture(tmp_path / "private/a.png")
    for name in ("set", "store"):
        (tmp_path / name).mkdir()
    (tmp_path / "set/link").symlink_to(tmp_path / "store")
    (tmp_path / "set/a.lst").write_text(f"0\t0\t{path.format(tmp_path)}\n")
    assert 'is outside "set"; give --root' in refusal("pack", "set/a.lst", "a")
    assert "1 picture" in mxcore("pack", "set/a.lst", "a", "--allow-outside").stdout


def test_a_list_may_have_absolute_paths_detours_and_links_within_its_root(mxcore, tmp_path):
    for name in ("set/cats/a.png", "store/b.png"):
        write_picture(tmp_path / name)
    (tmp_path / "set/link").symlink_to(tmp_path / "store")
    paths = [tmp_path / "set/cats/a.png", "cats/../cats/a.png", "link/b.png", tmp_path / "set/link/b.png"]
    (tmp_path / "a.lst").write_text("".join(f"{number}\t0\t{path}\n" for number, path in enumerate(paths)))
    assert "4 pictures" in mxcore("pack", "a.lst", "a", "--root", "set").stdout


def test_any_folders_name_is_a_class_from_a_list_to_a_prediction(mxcore, tmp_path):
    for shade, name in enumerate(NAMES):
        write_picture(tmp_path / "set" / name / f"{name}.png", shade)
    prefix = "run/<a>&\x1b\uffff"
    results = [
        mxcore("pack", "set", "a", "--list"),
        mxcore("pack", "a.lst", "a", "--root", "set"),
        mxcore("inspect", "a.rec"),
        mxcore("preview", "a.rec", "sheet.png"),
        mxcore("train", "--data-train", "a.rec", "--network", "mlp", "--num-epochs", 1, "--model-prefix", prefix),
        mxcore("predict", prefix, *(f"set/{name}/{name}.png" for name in NAMES), "--top", len(NAMES)),
        mxcore("predict", prefix, f"set/{NAMES[2]}/{NAMES[2]}.png", "--top", len(NAMES), "--json"),
    ]
    expect_only_text("".join(each.stdout + each.stderr for each in results) + (tmp_path / "a.classes").read_text())
    assert f"{len(NAMES)} pictures, {len(NAMES)} classes" in results[1].stdout
    names = {each["name"] for each in json.loads(results[-1].stdout)[0]["predictions"]}
    assert {"{json", "\\x9b2J", "<svg>&", "cat", "a\\..\\b"} < names
    assert "<a>&\\x1b\\uffff" in ElementTree.parse(tmp_path / f"{prefix}-plot.svg").getroot().itertext()
    assert sorted(os.listdir(tmp_path)) == ["a.classes", "a.idx", "a.lst", "a.rec", "run", "set", "sheet.png"]


def test_a_class_that_begins_like_json_may_be_the_first(mxcore, tmp_path):
    write_picture(tmp_path / "set/{json/a.png")
    mxcore("pack", "set", "a")
    assert mx.io.ImageRecordIter(tmp_path / "a.rec", data_shape=(3, 8, 8), batch_size=1).class_names == ["{json"]


def test_the_names_of_nodes_stay_text(mxcore, colours, tmp_path):
    name = '\x9b2J"\\\u202e\r\n'

    def edit(nodes):
        next(node for node in nodes if node["op"] == "FullyConnected")["name"] = nodes[-1]["name"] = name

    edited_model(colours, tmp_path / "model", edit)
    model = mx.Model.load(tmp_path / "model/net")
    with pytest.raises(mx.MXNetError, match="2J") as caught:
        model.predictor().run(np.zeros((1, 5), np.float32))
    results = [mxcore("inspect", "model/net"), mxcore("bench", "model/net", "--runs", 1, "--trace", "trace.json")]
    shown = [str(caught.value), caught.value.args[0], repr(model.symbol), *(each.stdout for each in results)]
    assert all("2J" in each for each in shown)
    expect_only_text("".join(shown))
    assert name in {event["name"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]}


def test_a_models_class_names_hold_no_escape_sequence(refusal, colours, tmp_path):
    edited_model(colours, tmp_path / "model", lambda nodes: nodes[0]["attrs"].update(__class_names__="a\nb\x1b[2J\nc"))
    assert '"b\\x1b[2J" is not one line' in refusal("predict", "model/net", colours / "val/red/0.png")


def test_an_arrays_name_is_no_path_and_stays_text(tmp_path):
    (tmp_path / "in").mkdir()
    np.savez(tmp_path / "in/a.npz", **{"../out": np.ones(2), "/\x1b[2J": np.zeros(1)})
    assert set(mx.nd.load(tmp_path / "in/a.npz")) == {"../out", "/\x1b[2J"}
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "a.npz"]
    mx.nd.save(tmp_path / "a-0000.params", {"\x1b[2J": mx.nd.ones(1)})
    with pytest.raises(mx.MXNetError, match=r'"\\x1b\[2J" does not begin'):
        mx.model.load_params(tmp_path / "a", 0)


class MakesFolder:
    def __init__(self, path):
        self.path = os.fspath(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_no_pickle_is_ever_loaded(tmp_path):
    content = pickle.dumps(MakesFolder(tmp_path / "ran"))
    (tmp_path / "a.params").write_bytes(content)
    np.savez(tmp_path / "objects.npz", a=np.array([MakesFolder(tmp_path / "ran")]))
    with zipfile.ZipFile(tmp_path / "torch.pt", "w") as archive:
        archive.writestr("archive/data.pkl", content)
    for name in ("a.params", "objects.npz", "torch.pt"):
        for load in (mx.nd.load, mx.Model.load, mx.models.pretrained):
            with pytest.raises(mx.MXNetError):
                load(tmp_path / name)
    with pytest.raises(mx.MXNetError, match="pickled"):
        mx.optimizer.get_updater(mx.optimizer.SGD()).set_states(content)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "rule", ['__import__("os").mkdir("ran")', '["os.mkdir", {"path": "ran"}]', '["Load", {"param": "a.params"}]']
)
def test_an_init_attribute_only_chooses_among_the_registered_initializers(rule):
    with pytest.raises(mx.MXNetError, match="unknown initializer"):
        mx.init.Xavier()(mx.init.InitDesc("w_weight", {"__init__": rule}), mx.nd.zeros((2, 2)))
