"""What all subcommands share."""

import contextlib
import os
import pty
import signal
import subprocess
import sys

import pytest

import mxcore as mx


def test_the_command_is_on_the_path_and_lists_its_subcommands(mxcore):
    version = subprocess.run(["mxcore", "--version"], capture_output=True, text=True, check=True).stdout
    assert version == f"mxcore {mx.__version__}\n"
    subcommands = {"pack", "verify", "preview", "train", "predict", "inspect", "convert", "bench"}
    assert subcommands <= set(mxcore(status=2).stderr.split())


def test_a_wrong_command_line_gets_one_line(refusal):
    assert "'fly'" in refusal("fly", status=2)
    assert '--lr: "nan" is not a finite number' in refusal("train", "--data-train", "a", "--lr", "nan", status=2)


def test_control_characters_in_a_name_stay_text(refusal):
    line = refusal("preview", os.fsdecode(b"a\x1b[2J\nb\xff.rec"), "out.png")
    assert "\x1b" not in line
    assert "[2J" in line


def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(colours):
    command = [sys.executable, "-m", "mxcore", "inspect", colours / "run/net"]
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writing)
    assert (result.returncode, result.stderr) == (128 + signal.SIGPIPE, "")
    with open("/dev/full", "wb") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (result.returncode, result.stderr) == (1, "mxcore inspect: No space left on device\n")


def test_a_terminal_gets_a_bar_that_is_then_removed():
    program = """if True:
        import time
        from mxcore._cli.console import Progress
        with Progress("work", 4) as bar:
            time.sleep(0.11)
            bar.advance(1)
    """
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-c", program], stderr=theirs, check=True)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while piece := terminal.read(4096):
            shown += piece
    assert shown == b"\rwork  [######" + b" " * 18 + b"] 1/4\x1b[K\r\x1b[K"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stderr == b""


@pytest.mark.parametrize(
    ("start", "importing", "status", "last_line"),
    [
        (["-m", "mxcore"], "numpy", -signal.SIGINT, []),
        (["bin/mxcore"], "numpy", -signal.SIGINT, []),
        (["bin/mxcore"], "shlex", 128 + signal.SIGINT, ["mxcore train: interrupted"]),
        (["bin/another"], "numpy", -signal.SIGINT, ["KeyboardInterrupt"]),
    ],
)
def test_ctrl_c_during_an_import_is_a_traceback_only_in_other_programs(tmp_path, start, importing, status, last_line):
    (tmp_path / "bin").mkdir()
    for script in ("mxcore", "another"):
        (tmp_path / "bin" / script).write_text("from mxcore._cli import main\nraise SystemExit(main())")
    (tmp_path / f"{importing}.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)")
    result = subprocess.run(
        [sys.executable, *start, "train"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a job in the background ignores it
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stderr.splitlines()[-1:]) == (status, last_line)
