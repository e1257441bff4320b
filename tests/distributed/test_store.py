"""The distributed stores, and how their jobs end."""

import os
import re
import signal
import sys
import time
from pathlib import Path

import pytest

from tests.manual.pages import examples_of

JOINED = """
        kv = mx.kv.create(sys.argv[1], timeout=float(sys.argv[2]))
        keys = list(range(kv.num_workers))
        arrays = [mx.nd.ones(1000) for _ in keys]
        kv.init(keys, arrays)
"""
KINDS = pytest.mark.parametrize("kind", ["dist_sync", "dist_async"])


@pytest.mark.parametrize(("group", "ranks"), [("sync", None), ("sync", 2), ("sync", 3), ("async", None), ("async", 3)])
def test_checks_on_every_rank(mpiexec, group, ranks):
    result = mpiexec(ranks, sys.executable, Path(__file__).with_name("on_ranks.py"), group)
    assert (result.returncode, result.stderr) == (0, "")
    size = ranks or 1
    assert sorted(result.stdout.splitlines()) == [f"rank {rank} of {size} holds 0 bytes" for rank in range(size)]


def test_a_rank_with_more_steps_is_told(mpiexec, python):
    program = f"""{JOINED}
        for step in range(3 + kv.rank):
            kv.push(keys, arrays)
    """
    result = mpiexec(2, *python(program, "dist_sync", "300"))
    assert result.returncode == 1
    assert "disagree about the number of steps: rank 0 has ended, while rank 1 is at a push" in result.stderr


def test_a_rank_that_has_finished_goes_on_serving(mpiexec, python):
    program = f"""{JOINED}
        kv.set_optimizer(mx.optimizer.SGD(learning_rate=1))
        if kv.rank == 0:
            kv.close()
            sys.exit()
        time.sleep(1)
        kv.pushpull(keys, [3 * each for each in arrays], arrays)
        print([each[0].asscalar().item() for each in arrays])
    """
    result = mpiexec(2, *python(program, "dist_async", "300"))
    assert (result.returncode, result.stdout, result.stderr) == (0, "[-2.0, -2.0]\n", "")


@KINDS
def test_an_error_on_one_rank_ends_the_job(mpiexec, python, kind):
    program = f"""{JOINED}
        assert kv.rank == 0, "a fault of this rank's own"
        while True:
            kv.pushpull(keys, arrays)
    """
    result = mpiexec(2, *python(program, kind, "300"), timeout=60)
    assert result.returncode != 0
    assert "a fault of this rank's own" in result.stderr
    assert "rank 1 has ended with status 1" in result.stderr


def test_an_error_ends_the_job_while_the_others_compute(mpiexec, python):
    program = f"""{JOINED}
        sys.exit("a fault of this rank's own") if kv.rank == 1 else time.sleep(300)
    """
    result = mpiexec(2, *python(program, "dist_sync", "300"), timeout=60)
    assert result.returncode != 0
    assert "a fault of this rank's own" in result.stderr


def test_an_error_before_joining_ends_the_job(mpiexec, python):
    program = """
        assert os.environ["PMI_RANK"] == "0", "a fault of this rank's own"
        mx.kv.create("dist_sync", timeout=300)
    """
    result = mpiexec(2, *python(program), timeout=60)
    assert result.returncode != 0
    assert "has ended before it joined" in result.stderr


@pytest.mark.parametrize(
    ("kind", "blow"), [("dist_sync", "SIGKILL"), ("dist_sync", "SIGSTOP"), ("dist_async", "SIGSTOP")]
)
def test_a_dead_or_silent_rank_ends_the_job(mpiexec, python, kind, blow):
    program = f"""{JOINED}
        print("joined")
        while True:
            kv.pushpull(keys, arrays)
    """
    job = mpiexec.start(2, *python(program, kind, "3"))
    job.wait_until(lambda: job.stdout.count("joined") == 2)
    os.kill(job.pids()[1], getattr(signal, blow))
    result = job.wait(timeout=30)
    assert result.returncode != 0
    if blow == "SIGSTOP":
        assert "rank 1 has been silent for 3 seconds" in result.stderr


@pytest.mark.parametrize(
    ("ending", "status", "message"),
    [
        ("os.kill(os.getpid(), signal.SIGSTOP) if kv.rank == 1 else kv.barrier()", 1, "rank 1 has been silent"),
        ("os.kill(os.getpid(), signal.SIGSTOP) if kv.rank == 1 else None", 1, ""),
        ("time.sleep(300) if kv.rank == 1 else sys.exit(3)", 3, ""),
    ],
    ids=["a peer is silent", "it is silent at the end", "it computes"],
)
def test_a_rank_ends_the_job_though_the_launcher_overlooks_its_exit(mpiexec, python, ending, status, message):
    """The launcher watches a rank's socket. On a busy machine it may miss its closing; here a child keeps it open."""
    program = f"""{JOINED}
        import select, signal, warnings
        warnings.simplefilter("ignore")
        if kv.rank == 0 and os.fork() == 0:
            until_the_launcher_ends = select.poll()
            until_the_launcher_ends.register(int(os.environ["PMI_FD"]), select.POLLHUP)
            until_the_launcher_ends.poll()
            os._exit(0)
        {ending}
    """
    result = mpiexec(2, *python(program, "dist_async", "3"), timeout=60)
    assert result.returncode == status
    assert message in result.stderr


def test_a_slow_rank_trips_no_timeout_and_its_peer_sleeps(mpiexec, python):
    program = f"""{JOINED}
        if kv.rank == 1:
            time.sleep(5)
        began = time.process_time()
        kv.barrier()
        if kv.rank == 0:
            print(time.process_time() - began)
    """
    result = mpiexec(2, *python(program, "dist_sync", "3"))
    assert (result.returncode, result.stderr) == (0, "")
    assert float(result.stdout) < 0.5


def test_a_job_that_is_suspended_whole_goes_on(mpiexec, python):
    program = f"""{JOINED}
        print("joined")
        while kv.rank == 1 and not os.path.exists("resumed"):
            time.sleep(0.01)
        kv.barrier()
    """
    job = mpiexec.start(2, *python(program, "dist_sync", "3"))
    job.wait_until(lambda: job.stdout.count("joined") == 2)
    ranks = job.pids()
    for blow, pause in ((signal.SIGSTOP, 4), (signal.SIGCONT, 0)):
        for pid in ranks:
            os.kill(pid, blow)
        time.sleep(pause)
    (mpiexec.folder / "resumed").touch()
    assert job.wait().returncode == 0


def test_no_signal_handler_stays_and_a_forked_child_is_no_rank(mpiexec, python):
    program = """
        import ctypes, signal, warnings

        def handlers():
            actions = [ctypes.create_string_buffer(256) for _ in range(1, 32)]
            for number, action in enumerate(actions, 1):
                ctypes.CDLL(None).sigaction(number, None, action)
            return [action.raw[:8] for action in actions]

        before = handlers()
        kv = mx.kv.create("dist_async")
        kv.init(0, mx.nd.ones(3))
        assert handlers() == before
        warnings.simplefilter("ignore")
        if os.fork() == 0:
            try:
                kv.barrier()
            except mx.MXNetError as error:
                sys.exit(0 if "forked child" in str(error) else 1)
            sys.exit(1)
        assert os.wait()[1] == 0
        kv.barrier()
    """
    result = mpiexec(2, *python(program))
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"MXCORE_MPI": "/absent/libmpi_abi.so.1"}, "/absent/libmpi_abi.so.1.*pip install mpich"),
        ({"MXCORE_MPI": "libm.so.6"}, "expected a libmpi_abi.so.1"),
        ({"MXCORE_TIMEOUT": "soon"}, 'MXCORE_TIMEOUT is "soon"'),
        ({"OMPI_COMM_WORLD_SIZE": "4"}, "launcher has started 4 ranks, but the MPI library sees only this one"),
    ],
)
def test_what_keeps_a_job_from_starting_is_named(mpiexec, python, variables, expected):
    program = """
        mx.kv.create("device")
        assert "libmpi" not in open("/proc/self/maps").read()
        mx.kv.create("dist_sync")
    """
    result = mpiexec(None, *python(program), env=variables)
    assert result.returncode == 1
    assert re.search(f"MXNetError: .*{expected}", result.stderr), result.stderr


def test_the_manuals_example(mpiexec):
    result = mpiexec(2, sys.executable, "-c", examples_of("docs/kvstore.md", "python")[0].code)
    assert (result.returncode, result.stderr) == (0, "")
