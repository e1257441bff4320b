"""Finding the plug-in and NVIDIA's libraries, and what is said when something is missing."""

import os
import shutil
import sys
import textwrap

import pytest

from mxcore import _native
from tests.gpu.support import PLUGIN

USE = """
    def use(index=0):
        try:
            return mx.nd.ones(3, mx.gpu(index)).sum().asscalar()
        except mx.MXNetError as error:
            return error
"""
# Whatever says where packages are, so that none of this machine's is found.
NOWHERE = dict.fromkeys(["MXCORE_CUDA_PLUGIN", "VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_PATH", "CUDA_HOME", "HOME", "PATH"])


@pytest.fixture
def lines_of(mpiexec):
    def run(program, **variables):
        source = "import os, mxcore as mx\n" + textwrap.dedent(USE) + textwrap.dedent(program)
        result = mpiexec(None, sys.executable, "-c", source, env=NOWHERE | variables)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    return run


def place(path):
    """A copy of the plug-in, which also serves as a library."""
    path.parent.mkdir(parents=True)
    shutil.copy(PLUGIN, path)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"MXCORE_CUDA_PLUGIN": None}, "the CUDA plug-in is not installed; install the mxcore_cuda wheel"),
        ({"MXCORE_TEST_GPU_LACKS": "driver"}, "NVIDIA's driver is missing or too old"),
        ({"MXCORE_TEST_GPUS": 0}, "the driver finds no GPU"),
        (
            {"MXCORE_TEST_GPU_NEEDS": "libwanted.so.1"},
            "one of NVIDIA's libraries is missing (the test device: libwanted",
        ),
        ({"MXCORE_CUDA_PLUGIN": "absent.so"}, 'MXCORE_CUDA_PLUGIN is "absent.so", which is no file'),
        ({"MXCORE_CUDA_PLUGIN": __file__}, "the CUDA plug-in cannot be loaded"),
        ({"MXCORE_CUDA_PLUGIN": _native.__file__}, "is not a CUDA plug-in of mxcore"),
    ],
    ids=["plug-in", "driver", "GPU", "library", "no file", "no library", "another library"],
)
def test_what_is_missing_is_named_and_nothing_falls_back(lines_of, variables, cause):
    program = """
        print(use())
        net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, no_bias=True, name="fc")
        model = mx.Model(net, {"fc_weight": mx.nd.ones((1, 2))})
        for make in (lambda: model.predictor(device=mx.gpu()), lambda: net.simple_bind(mx.gpu(), data=(1, 2))):
            try:
                make()
            except mx.MXNetError as error:
                print(error)
        mx.nd.waitall()
        print(mx.context.num_gpus(), mx.nd.ones(3).sum().asscalar())
    """
    *errors, rest = lines_of(program, **{"MXCORE_CUDA_PLUGIN": PLUGIN} | variables)
    assert [cause in error and 'there is no device "gpu:0"' in error for error in errors] == [True] * 3, errors
    assert rest == "0 3.0"


def test_a_gpu_beyond_the_last_is_refused(lines_of):
    last, beyond = lines_of("print(use(1)); print(use(2))", MXCORE_CUDA_PLUGIN=PLUGIN, MXCORE_TEST_GPUS=2)
    assert last == "3.0"
    assert 'there is no device "gpu:2": the driver finds 2 GPUs' in beyond


def test_a_failure_to_load_is_not_remembered(lines_of):
    before, after = lines_of(f"print(use()); os.environ['MXCORE_CUDA_PLUGIN'] = '{PLUGIN}'; print(use())")
    assert "not installed" in before
    assert after == "3.0"


def test_the_wheels_plugin_is_found_among_pythons_packages(lines_of, tmp_path):
    place(tmp_path / "venv/lib/python3.12/site-packages/mxcore_cuda/libmxcore_cuda.so")
    assert lines_of("print(use())", VIRTUAL_ENV=tmp_path / "venv") == ["3.0"]


@pytest.mark.parametrize(
    ("variable", "folder"),
    [
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib"),
        ("HOME", ".local/lib/python3.11/site-packages/nvidia/cudnn/lib"),
        ("PYTHONPATH", "nvidia/nccl/lib"),
        ("CONDA_PREFIX", "lib"),
        ("CUDA_PATH", "lib64"),
    ],
)
def test_a_library_is_found_in_packages_and_toolkits_but_never_by_a_relative_path(lines_of, tmp_path, variable, folder):
    place(tmp_path / "root" / folder / "libwanted.so.1")
    needs = {"MXCORE_CUDA_PLUGIN": PLUGIN, "MXCORE_TEST_GPU_NEEDS": "libwanted.so.1"}
    rest = ":" + os.environ[variable] if variable == "PYTHONPATH" else ""
    program = f"""
        print(use())
        os.environ["{variable}"] = "{tmp_path / "root"}"
        print(use())
    """
    relative, absolute = lines_of(program, **needs, **{variable: f"root{rest}"})
    assert "libwanted.so.1" in relative
    assert absolute == "3.0"


def test_a_forked_child_is_told_why_it_has_no_gpu_and_leaves_its_parents_alone(lines_of):
    program = """
        kept = mx.nd.ones(3, mx.gpu()) * 2
        if os.fork() == 0:
            del kept
            mx.nd.waitall()
            print(use(), mx.nd.ones(3).sum().asscalar(), sep="\\n", flush=True)
            os._exit(0)
        print(os.wait()[1], kept.sum().asscalar())
    """
    refusal, on_cpu, parent = lines_of(program, MXCORE_CUDA_PLUGIN=PLUGIN)
    assert "forked" in refusal
    assert (on_cpu, parent) == ("3.0", "0 6.0")
