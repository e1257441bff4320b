"""Strikes each file call of one writer's save in turn. It runs with file_faults.c preloaded: sweep.py WRITER FOLDER"""

import ctypes
import errno
import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import mxcore as mx
from tests.saving.writers import WRITERS

KILL, NEVER = 0, 1 << 30
CAUSES = {errno.EIO: ("has failed", "Input/output"), errno.ENOSPC: ("disk is full",), errno.EACCES: ("denied",)}

faults = ctypes.CDLL(None)


class Sweep:
    def __init__(self, kind, root):
        self.folders = (root / f"{number:05}" for number in itertools.count())
        (root / "scratch").mkdir()
        self.writer = kind(root / "scratch")
        self.start = next(self.folders)
        self.start.mkdir()
        if not self.writer.is_first_save:
            self.writer.save(self.start, 0)
        self.finished = {version: self.copy(self.start) for version in (1, 2)}
        for version, folder in self.finished.items():
            self.writer.save(folder, version)
        self.contents = {version: self.writer.read(folder) for version, folder in self.finished.items()}
        assert self.writer.read(self.start) != self.contents[1]

    def copy(self, folder):
        return shutil.copytree(folder, next(self.folders))

    def save(self, folder, version, passed, fault):
        """Whether the fault struck, and the error, if the writer gave one."""
        faults.faults_start(bytes(folder), ctypes.c_long(passed), fault)
        try:
            self.writer.save(folder, version)
        except mx.MXNetError as error:
            return faults.faults_stop(), str(error)
        return faults.faults_stop(), None

    def save_in_child(self, folder, version, passed):
        """Whether it was killed."""
        if (child := os.fork()) == 0:
            status = 1
            try:
                status = int(self.save(folder, version, passed, KILL) != (False, None))
            finally:
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0

    def expect_old_or_new(self, folder, old, version):
        for found, *allowed in zip(self.writer.read(folder), old, self.contents[version], strict=True):
            assert found in allowed, f"a mixture in {folder}: {sorted(os.listdir(folder))}"

    def expect_recovery(self, folder):
        """Under another name, the folder is as new to this process as it would be to a restarted one."""
        folder = folder.rename(next(self.folders))
        self.writer.save(folder, 1)
        assert self.writer.read(folder) == self.contents[1]
        assert sorted(os.listdir(folder)) == sorted(os.listdir(self.finished[1])), os.listdir(folder)

    def killed_saves(self, start, version):
        old = self.writer.read(start)
        for passed in itertools.count():
            folder = self.copy(start)
            if not self.save_in_child(folder, version, passed):
                assert self.writer.read(folder) == self.contents[version]
                return
            self.expect_old_or_new(folder, old, version)
            yield folder

    def kill_everywhere(self):
        """And where that leaves a file pending, everywhere in the next save too."""
        count, layouts = 0, set()
        for folder in self.killed_saves(self.start, 1):
            count += 1
            pending = sorted(name.partition(".pending")[0] for name in os.listdir(folder) if ".pending" in name)
            layout = repr((pending, self.writer.read(folder)))
            if self.writer.is_killed_twice and pending and layout not in layouts:
                layouts.add(layout)
                count += len(list(self.killed_saves(folder, 2)))
            self.expect_recovery(folder)
        return count

    def fail_everywhere(self, fault):
        old = self.writer.read(self.start)
        for passed in itertools.count():
            folder = self.copy(self.start)
            has_struck, error = self.save(folder, 1, passed, fault)
            if error is None:
                assert self.writer.read(folder) == self.contents[1], f"a failure in silence, in {folder}"
            else:
                assert any(words in error for words in (*CAUSES[fault], "fault 3")), error
                assert str(folder) in error, error
                self.expect_old_or_new(folder, old, 1)
                # Without permission, not even our own files can be removed.
                assert fault == errno.EACCES or not list(folder.glob(".*")), error
            if not has_struck:
                return passed
            self.expect_recovery(folder)
        raise AssertionError

    def expect_order_that_survives_power_loss(self):
        """A file is synced and its close is checked before it is renamed, and a rename is synced before the next."""
        folder = self.copy(self.start)
        assert self.save(folder, 1, NEVER, errno.EIO) == (False, None)
        faults.faults_trace.restype = ctypes.c_char_p
        calls = [line.split("\t") for line in faults.faults_trace().decode().splitlines()]
        is_on_disk, is_closed, is_folder_synced = {}, {}, True
        for index, (call, path, target) in enumerate(calls):
            if call in ("create", "write"):
                assert path.endswith(".partial"), f"{path} is written in place"
                is_on_disk[path] = is_closed[path] = False
            elif call == "fsync":
                is_on_disk[path] = True
                is_folder_synced |= path == str(folder)
            elif call == "close" and path.endswith(".partial"):
                is_closed[path] = self.save(self.copy(self.start), 1, index, errno.EIO)[1] is not None
            elif call in ("rename", "unlink"):
                assert is_folder_synced, f"the {call} of {path} may overtake a rename"
            if call == "rename":
                assert is_on_disk[path], f"{target} is not on the disk"
                assert is_closed[path], f"no close of {target} is checked"
                is_on_disk[target], is_closed[target], is_folder_synced = True, True, False
        assert is_folder_synced
        assert is_closed


if __name__ == "__main__":
    sys.stdout = open(os.devnull, "w")  # noqa: SIM115 - for the life of the process
    sweep = Sweep(WRITERS[sys.argv[1]], Path(sys.argv[2]).resolve())
    sweep.expect_order_that_survives_power_loss()
    print(sweep.kill_everywhere(), *map(sweep.fail_everywhere, CAUSES), file=sys.__stdout__)
