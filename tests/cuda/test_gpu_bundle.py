"""The archive of `./dev gpu-bundle`, unpacked away from the checkout and run with nothing set."""

import subprocess
import sys

import pytest

from tools.build import Build
from tools.gpu_bundle import NAME, make_gpu_bundle
from tools.toolchain import provide_toolchain


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    """Runs its command, and gives the status, each check's verdict and the last line."""
    folder = tmp_path_factory.mktemp("bundle")
    archive = make_gpu_bundle(Build(provide_toolchain()), folder)
    subprocess.run([sys.executable, "-m", "tarfile", "-e", archive], cwd=folder, check=True)

    def run(*arguments):
        output = tmp_path_factory.mktemp("results")
        command = [sys.executable, folder / NAME / "check.py", "--output", output, *arguments]
        status = subprocess.run(command, env={}, check=False).returncode
        lines = (output / "table.txt").read_text().splitlines()
        return status, {line[:24].strip(): line[25:32].strip() for line in lines if " s  " in line}, lines[-1]

    return run


def test_a_check_of_each_kind_passes_on_the_test_plugin_and_the_table_says_that_no_gpu_ran(check):
    """The whole rehearsal takes minutes. This interpreter has no PyTorch."""
    passed, skipped = ["primitives-1", "lstm", "determinism", "nccl"], ["cudnn", "resnet-50-inference-1"]
    status, verdicts, last = check("--test-plugin", *passed, *skipped)
    assert verdicts == dict.fromkeys(["device", *passed], "passed") | dict.fromkeys(skipped, "skipped")
    assert status == 0
    assert last.startswith("NO GPU RAN.")


def test_without_a_gpu_nothing_passes(check, has_driver):
    if has_driver:
        pytest.skip("this machine has NVIDIA's driver")
    assert check() == (1, {"device": "FAILED", "all others": "skipped"}, "NO GPU RAN.")
