"""Jobs under mpiexec that stay on loopback, end in time, and leave no process."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

LOOPBACK_OPTIONS = ["-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo"]
# The options above bind the launcher, and these the libraries under MPI.
LOOPBACK_VARIABLES = {"UCX_TLS": "self,sm,tcp", "UCX_NET_DEVICES": "lo", "FI_TCP_IFACE": "lo"}


def _identity(pid):
    """When a living process started, which tells it from a later one with its id; None if it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else fields[19]


def _descendants(pid):
    children = []
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            children += map(int, (task / "children").read_text().split())
    return [each for child in children for each in (child, *_descendants(child))]


class Job:
    """A running command, and all the processes that it starts."""

    def __init__(self, command, folder, env=None):
        variables = {**os.environ, **LOOPBACK_VARIABLES, "MXCORE_THREADS": "1", **(env or {})}
        self._files = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        self._seen = {}
        self._shared_memory = set()
        self.process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env={name: str(value) for name, value in variables.items() if value is not None},
            stdin=subprocess.DEVNULL,
            stdout=self._files[0],
            stderr=self._files[1],
            start_new_session=True,
        )

    @property
    def stdout(self):
        return self._text(0)

    @property
    def stderr(self):
        return self._text(1)

    def pids(self):
        """The process of each rank that is running, in the order of the ranks."""
        found = {}
        for pid in self._look():
            with contextlib.suppress(OSError):
                for variable in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                    if variable.startswith(b"PMI_RANK="):
                        found.setdefault(int(variable.partition(b"=")[2]), pid)
        return [found[rank] for rank in sorted(found)]

    def wait_until(self, condition, timeout=120):
        """Returns once `condition()` holds. Fails if the job ends or the time passes first."""
        deadline = time.monotonic() + timeout
        while True:
            has_ended = self.process.poll() is not None
            self._look()
            if condition():
                return
            assert not has_ended, f"the job has ended\n{self.stdout}\n{self.stderr}"
            assert time.monotonic() < deadline, f"the job is stuck\n{self.stdout}\n{self.stderr}"
            time.sleep(0.05)

    def wait(self, timeout=120):
        """The CompletedProcess. Fails if the time passes, or if a process outlives the launcher."""
        self.wait_until(lambda: self.process.returncode is not None, timeout)
        deadline = time.monotonic() + 10
        while self._survivors() and time.monotonic() < deadline:
            time.sleep(0.05)
        assert self._survivors() == []
        return subprocess.CompletedProcess(self.process.args, self.process.returncode, self.stdout, self.stderr)

    def close(self):
        self._look()
        self.process.kill()
        for pid in self._survivors():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()
        for path in self._shared_memory:
            Path(path).unlink(missing_ok=True)
        for file in self._files:
            file.close()

    def _text(self, index):
        descriptor = self._files[index].fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def _look(self):
        pids = _descendants(self.process.pid) if self.process.returncode is None else []
        self._seen |= {pid: identity for pid in pids if (identity := _identity(pid))}
        # MPICH removes these files only when a job ends well.
        for pid in [] if self._shared_memory else [self.process.pid, *pids]:
            with contextlib.suppress(OSError):
                self._shared_memory.update(re.findall(r"/dev/shm/mpich_\w+", Path(f"/proc/{pid}/maps").read_text()))
        return pids

    def _survivors(self):
        return [pid for pid, identity in self._seen.items() if _identity(pid) == identity]


class Launcher:
    """Starts jobs in one folder. In `env`, None removes a variable."""

    def __init__(self, folder):
        self.folder = folder
        self._jobs = []

    def __call__(self, ranks, *command, timeout=120, env=None):
        return self.start(ranks, *command, env=env).wait(timeout)

    def start(self, ranks, *command, env=None):
        """With None for `ranks`, the command runs by itself, as one that launches its own ranks must."""
        launcher = [] if ranks is None else ["mpiexec", *LOOPBACK_OPTIONS, "-n", ranks]
        self._jobs.append(Job([*launcher, *command], self.folder, env))
        return self._jobs[-1]

    def close(self):
        for job in self._jobs:
            job.close()
