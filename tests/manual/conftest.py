"""The reader's folder, and a way to run things there that is quick and stays on this machine."""

import contextlib
import os
import shlex
import shutil
import sys

import pytest

from tests.distributed.launching import LOOPBACK_OPTIONS, Launcher
from tests.gpu.support import PLUGIN
from tests.manual import given
from tests.manual.pages import README
from tools.cache import CHECKOUT

RUN_PAGE = [sys.executable, "-W", "error", "-m", "tests.manual.run_page"]


def _write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def _output_of(command, folder, variables):
    with contextlib.closing(Launcher(folder)) as launcher:
        result = launcher(None, *command, env=variables, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="session")
def variables(tmp_path_factory):
    """GPUs are the test plug-in's, the hub is a folder, mpiexec stays on loopback, and training takes one epoch."""
    folder = tmp_path_factory.mktemp("stand-ins")
    given.write_hub(folder)
    mpiexec, mxcore = shlex.join([shutil.which("mpiexec"), *LOOPBACK_OPTIONS]), shlex.quote(shutil.which("mxcore"))
    _write_script(folder / "mpiexec", f'exec {mpiexec} "$@"')
    _write_script(
        folder / "mxcore", f'[ "$1" = train ] && shift && set -- train --num-epochs 1 "$@"\nexec {mxcore} "$@"'
    )
    return {
        "PATH": os.pathsep.join([str(folder), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join([str(folder), os.environ["PYTHONPATH"], str(CHECKOUT)]),
        "MXCORE_CUDA_PLUGIN": PLUGIN,
    }


@pytest.fixture(scope="session")
def readme(tmp_path_factory, variables):
    """The folder after the README's commands and its Python, which train for as long as they say, and their output."""
    folder = tmp_path_factory.mktemp("readme")
    given.write_pictures(folder)
    output = _output_of([*RUN_PAGE, README], folder, variables | {"PATH": os.environ["PATH"]})
    given.write_models(folder)
    given.write_programs(folder)
    return folder, output


@pytest.fixture
def folder(tmp_path, readme):
    """A copy of that folder."""
    return shutil.copytree(readme[0], tmp_path / "reader", symlinks=True)


@pytest.fixture
def run(folder, variables):
    """Runs a command in `folder`, and gives its output. Keywords are more variables."""
    return lambda *command, **more: _output_of(command, folder, variables | more)


@pytest.fixture
def run_page(run):
    return lambda page: run(*RUN_PAGE, page)
