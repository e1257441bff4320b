"""What version 0.1.0 wrote, every later one opens and resumes. If this fails, mend the library and not the files."""

import io
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest

import mxcore as mx
from tests.saving import released

FOLDER = Path("tests/data/release-0.1")
TOLERANCES = {"pictures": 2e-4, "devices": 2e-4, "float16": 2e-2, "module": 2e-4}


def expected(group):
    with np.load(FOLDER / "expected.npz") as arrays:
        return {key.removeprefix(f"{group}/"): arrays[key] for key in arrays if key.startswith(group)}


def sections_of(path):
    """By docs/checkpoints.md, and not by the library."""
    content = path.read_bytes()
    assert content[:8] == b"MXCSTATE"
    assert int.from_bytes(content[-8:], "little") == zlib.crc32(content[:-8])
    stream = io.BytesIO(content[8:-8])

    def number():
        return int.from_bytes(stream.read(8), "little")

    assert number() == 1
    return {stream.read(number()): (number(), stream.read(number())) for _ in range(number())}


def write_states(path, sections, version=1):
    def number(value):
        return value.to_bytes(8, "little")

    content = b"MXCSTATE" + number(version) + number(len(sections))
    for tag, (is_essential, contents) in sections.items():
        content += number(len(tag)) + tag + number(is_essential) + number(len(contents)) + contents
    path.write_bytes(content + number(zlib.crc32(content)))


def resumed(name, folder=FOLDER, threads=1):
    trainer, data = released.RUNS[name](folder, 99, threads)  # The checkpoint's seed counts, and not this one.
    assert trainer.resume(folder / name, data) == released.NUMBER
    return trainer, data


def expect_same_run(name, trainer, data):
    shown, wanted = released.go_on(trainer, data), expected(name)
    assert shown.keys() == wanted.keys()
    for key, value in wanted.items():
        tolerance = TOLERANCES[name] if key.startswith("trained/") else 0
        np.testing.assert_allclose(shown[key], value, rtol=0, atol=tolerance, err_msg=key)


def test_the_files_are_those_of_the_release():
    paths = sorted(path for path in FOLDER.iterdir() if path.is_file() and path.suffix != ".py")
    assert (len(paths), zlib.crc32(b"".join(path.read_bytes() for path in paths))) == (18, 0xA0F37028)


def test_the_records_open():
    for key, value in released.records(FOLDER).items():
        np.testing.assert_array_equal(value, expected("records")[key.removeprefix("records/")])
    assert released.pictures(FOLDER, 1).class_names == released.CLASS_NAMES


@pytest.mark.parametrize(
    "load",
    [lambda: mx.Model.load(FOLDER / "pictures"), lambda: mx.Model.from_bytes((FOLDER / "model.bytes").read_bytes())],
)
def test_the_model_opens_with_its_preprocessing_and_class_names(load):
    model = load()
    assert model.class_names == released.CLASS_NAMES
    np.testing.assert_allclose(released.scores(model, FOLDER), expected("scores")["scores"], rtol=0, atol=1e-5)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", released.RUNS)
def test_a_run_goes_on_as_it_would_have(name, threads):
    expect_same_run(name, *resumed(name, threads=threads))


@pytest.mark.parametrize("name", released.RUNS)
def test_no_bit_of_the_state_is_lost(name, tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "run")
    trainer, data = resumed(name, folder)
    trainer.save(folder / name, 3, data)
    saved = sections_of(folder / f"{name}-0003.states")
    for tag, (_, contents) in sections_of(FOLDER / f"{name}-0002.states").items():
        assert saved[tag][1].startswith(contents), tag


def test_a_module_goes_on_as_it_would_have():
    module = released.bound(mx.mod.Module.load(FOLDER / "module", released.NUMBER, load_optimizer_states=True))
    trained = released.update(module)
    for name, value in expected("module").items():
        np.testing.assert_allclose(trained[name], value, rtol=0, atol=TOLERANCES["module"])


@pytest.mark.parametrize("name", released.RUNS)
def test_a_later_version_may_add_sections_and_lengthen_any(name, tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "run")
    path = folder / f"{name}-0002.states"
    longer = {tag: (flag, contents + b"\x07" * 40) for tag, (flag, contents) in sections_of(path).items()}
    write_states(path, longer | {b"news": (0, b"more")})
    expect_same_run(name, *resumed(name, folder))


@pytest.mark.parametrize(("version", "more"), [(2, {}), (1, {b"news": (1, b"more")})])
def test_a_later_versions_checkpoint_is_refused_and_not_passed_over(tmp_path, version, more):
    folder = shutil.copytree(FOLDER, tmp_path / "run")
    shutil.copy(folder / "pictures-0002.params", folder / "pictures-0003.params")
    write_states(folder / "pictures-0003.states", sections_of(folder / "pictures-0002.states") | more, version)
    with pytest.raises(mx.MXNetError, match=r"0003\.states.*version"):
        resumed("pictures", folder)


def test_a_later_versions_model_is_refused():
    content = (FOLDER / "model.bytes").read_bytes()
    with pytest.raises(mx.MXNetError, match="version 2"):
        mx.Model.from_bytes(content[:8] + b"\2" + content[9:])
