"""No kill, full disk, failing disk or lost permission, at any file call, leaves less than the old or the new files."""

import os
import subprocess
import sys
import time

import pytest

import mxcore as mx
from tests.saving.writers import LIBRARIES, WRITERS, ModuleOverOneNumber, Records, TrainerOverOneNumber, model
from tools.cache import CHECKOUT


@pytest.mark.parametrize("writer", WRITERS)
def test_a_fault_at_each_file_call(writer, tmp_path):
    variables = {**os.environ, "LD_PRELOAD": str(LIBRARIES / "libfile_faults.so"), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "tests.saving.sweep", writer, tmp_path]
    result = subprocess.run(command, cwd=CHECKOUT, env=variables, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    kills, failures, full_disks, denials = map(int, result.stdout.split())
    assert min(kills, failures, full_disks) >= 5
    assert denials >= 2


def test_only_abandoned_partial_files_are_removed(tmp_path):
    folder = tmp_path / "first"
    folder.mkdir()
    with mx.recordio.MXRecordIO(folder / "a.rec", "w") as records:
        records.write(b"slow")
        (live,) = os.listdir(folder)
        dead, of_another_machine, idle = f"{live}.partial", ".mxcore-other-1.partial", ".mxcore-other-2.partial"
        for name in (dead, of_another_machine, idle, "mine.partial"):
            (folder / name).touch()
        for name in (live, idle, "mine.partial"):
            os.utime(folder / name, (time.time() - 7200,) * 2)
        save = f"import mxcore as mx; mx.nd.save({str(folder / 'b.nd')!r}, [])"
        subprocess.run([sys.executable, "-c", save], check=True)
        assert set(os.listdir(folder)) == {live, of_another_machine, "mine.partial", "b.nd"}
    assert mx.recordio.MXRecordIO(folder / "a.rec", "r").read() == b"slow"


def test_the_workers_of_a_job_may_all_save_the_same_checkpoint(tmp_path):
    program = f"""
import os, pathlib
from tests.saving.writers import ModuleOverOneNumber
writer, is_child = ModuleOverOneNumber(None), os.fork() == 0
for version in [0, 1, 1] * 10:
    writer.save(pathlib.Path({str(tmp_path)!r}), version)
assert is_child or os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", program], cwd=CHECKOUT, check=True)
    assert ModuleOverOneNumber(None).read(tmp_path)[0][2] == 8
    assert sorted(os.listdir(tmp_path)) == ["net-0001.params", "net-0001.states", "net-symbol.json"]


def test_files_that_are_replaced_together_keep_their_links_and_permissions(tmp_path):
    for name in ("store", "links"):
        (tmp_path / name).mkdir()
    writer = Records(None)
    writer.save(tmp_path / "store", 0)
    for name in ("a.rec", "a.idx"):
        (tmp_path / "store" / name).chmod(0o640)
        (tmp_path / "links" / name).symlink_to(tmp_path / "store" / name)
    writer.save(tmp_path / "links", 1)
    assert writer.read(tmp_path / "store") == [{1: b"\1\0", 2: b"\1\1", 0: b"\1\2"}]
    assert [path.stat().st_mode & 0o777 for path in (tmp_path / "store").iterdir()] == [0o640] * 2


@pytest.mark.parametrize(
    "save",
    [
        lambda prefix, given: given.save(prefix, 7),
        lambda prefix, given: mx.model.save_checkpoint(prefix, 7, given.symbol, given.weights(), {}),
    ],
    ids=["Model.save", "save_checkpoint"],
)
def test_no_other_save_spoils_a_trainers_checkpoints(tmp_path, save):
    writer = TrainerOverOneNumber(None)
    writer.save(tmp_path, 0)
    before = writer.read(tmp_path)
    with pytest.raises(mx.MXNetError, match=r'net-0001\.states" could no longer be resumed'):
        save(tmp_path / "net", model(1))
    save(tmp_path / "net", model(0))
    assert writer.read(tmp_path) == before


def test_a_trainers_state_is_refused_when_cut_or_changed_anywhere(tmp_path):
    writer = TrainerOverOneNumber(None)
    writer.save(tmp_path, 0)
    path = tmp_path / "net-0001.states"
    whole = path.read_bytes()
    changed = [whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :] for at in range(len(whole))]
    for damaged in [*changed, *(whole[:at] for at in range(len(whole))), whole + b"\0"]:
        path.write_bytes(damaged)
        with pytest.raises(mx.MXNetError, match=r"no checkpoint .* is whole: .*net-0001\.states"):
            writer.read(tmp_path)


@pytest.mark.parametrize("number", [1, 2])
def test_a_diverged_run_neither_replaces_nor_pushes_out_its_last_checkpoint(tmp_path, number):
    writer = TrainerOverOneNumber(None)
    writer.save(tmp_path / "new/folder", 0)
    before = writer.read(tmp_path / "new/folder")
    trainer, _ = writer.runs[0]
    trainer.step(mx.io.DataBatch([mx.nd.full((1, 3), float("nan"))], [mx.nd.zeros(1)]))
    with pytest.raises(mx.MXNetError, match='"fc_weight" are not finite after step 2'):
        trainer.save(tmp_path / "new/folder/net", number)
    assert writer.read(tmp_path / "new/folder") == before


def test_a_module_saves_the_state_that_an_asynchronous_store_keeps(tmp_path):
    """In a process of its own, since such a store may start MPI."""
    program = f"""
from tests.saving.writers import mx, network, samples
module = mx.mod.Module(network(), threads=1)
module.fit(samples(), optimizer="adam", num_epoch=1, kvstore="dist_async")
module.save_checkpoint({str(tmp_path / "net")!r}, 1, save_optimizer_states=True)
"""
    subprocess.run([sys.executable, "-c", program], cwd=CHECKOUT, check=True)
    assert ModuleOverOneNumber(None).read(tmp_path)[0][2] == 4


def test_a_folder_that_cannot_be_listed_takes_checkpoints():
    program = """
import os, tempfile, mxcore as mx
if os.geteuid() == 0:
    os.seteuid(65534)
with tempfile.TemporaryDirectory() as folder:
    os.chmod(folder, 0o300)
    for name in "vw":
        mx.model.save_checkpoint(folder + "/net", 1, mx.sym.var(name), {name: mx.nd.ones(2)}, {})
        print(*mx.model.load_checkpoint(folder + "/net", 1)[1])
    os.chmod(folder, 0o700)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["v", "w"]


@pytest.mark.parametrize("writer", ["TrainerOverOneNumber", "Records"])
def test_a_read_only_folder_refuses_a_save_and_is_still_read(writer):
    """The sweep's refusals are imitated, and this one is the system's own."""
    program = f"""
import os, pathlib, tempfile, pytest
from tests.saving.writers import mx, {writer}
writer, user = {writer}(None), os.geteuid()
os.umask(0o022)
with tempfile.TemporaryDirectory() as name:
    folder = pathlib.Path(name)
    writer.save(folder, 0)
    before = writer.read(folder), sorted(os.listdir(folder))
    folder.chmod(0o555)
    os.seteuid(user or 65534)
    with pytest.raises(mx.MXNetError, match="denied"):
        writer.save(folder, 1)
    assert (writer.read(folder), sorted(os.listdir(folder))) == before
    os.seteuid(user)
    folder.chmod(0o700)
"""
    subprocess.run([sys.executable, "-c", program], cwd=CHECKOUT, check=True)
