"""The plug-in in C programs, with each ABI of MPI, and wherever MPI is installed."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tools.cache import CHECKOUT

PREFIX = Path(shutil.which("mpiexec")).parents[1]
BUILT = Path(os.environ["MXCORE_BUILD"], "capi")
LOADED = """
        kv = mx.kv.create("dist_sync")
        kv.barrier()
        mapped = {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}
        if kv.rank == 0:
            print(kv.num_workers, *(path for path in mapped if "mpi" in os.path.basename(path)))
"""


def compile_c(output, *arguments):
    folders = [f"-I{CHECKOUT}", f"-I{CHECKOUT}/capi/include", f"-I{PREFIX}/include", f"-L{PREFIX}/lib", f"-L{BUILT}"]
    paths = f"-Wl,-rpath,{PREFIX}/lib:{BUILT},-rpath-link,{PREFIX}/lib"
    subprocess.run([os.environ["CC"], "-Wall", "-Werror", *folders, paths, *arguments, "-o", output], check=True)
    return output


@pytest.mark.parametrize(
    ("abi", "arguments", "expected"),
    [
        (["-DMPI_ABI", "-lmpi_abi"], [], "sum 3, server 0"),
        (["-DMPI_ABI", "-lmpi_abi"], ["multiple"], "sum 6, server 0"),
        (["-lmpi"], ["multiple"], "sum 6, server 0"),
        (["-lmpi"], ["single"], "sum 6, server 5"),
    ],
    ids=str,
)
def test_a_c_program_with_or_without_its_own_mpi(mpiexec, tmp_path, abi, arguments, expected):
    program = compile_c(tmp_path / "guest", Path(__file__).with_name("guest.c"), "-lcore", *abi)
    result = mpiexec(2, program, *arguments)
    assert (result.returncode, result.stdout, result.stderr) == (0, f"{expected}, handles 0\n" * 2, "")


def test_the_plugin_builds_by_itself_against_another_library(mpiexec, python, tmp_path):
    plugin = compile_c(tmp_path / "own_mpi.so", "-shared", "-fPIC", CHECKOUT / "core/kvstore/mpi/plugin.c", "-lmpi")
    result = mpiexec(2, *python(LOADED), env={"MXCORE_MPI": plugin})
    size, *libraries = result.stdout.split()
    assert (result.returncode, size) == (0, "2")
    assert {Path(each).name.partition(".")[0] for each in libraries} == {"libmpi", "own_mpi"}


@pytest.mark.parametrize("kind", ["dist_sync", "dist_async"])
def test_sparse_rows_cost_about_their_share_of_a_dense_exchange(mpiexec, python, tmp_path, kind):
    """mxnet#11299. A plug-in counts what each rank hands to MPI."""
    sources = [CHECKOUT / "core/kvstore/mpi/plugin.c", Path(__file__).with_name("counting.c")]
    plugin = compile_c(tmp_path / "counting.so", "-shared", "-fPIC", *sources, "-lmpi")
    program = """
        import ctypes, json
        kv = mx.kv.create(sys.argv[1])
        plugin = ctypes.CDLL(os.environ["MXCORE_MPI"])
        counters = [ctypes.c_int64.in_dll(plugin, name) for name in ("counted_bytes", "counted_calls")]
        dense = mx.nd.ones((20_000, 32))
        kv.init(0, dense)
        kv.set_optimizer(mx.optimizer.SGD())

        def cost(gradient, pull):
            before = np.array([each.value for each in counters])
            kv.barrier()
            kv.push(0, gradient)
            pull()
            kv.barrier()
            return (np.array([each.value for each in counters]) - before).tolist()

        def sparse_cost(step):
            ids = mx.nd.array(np.arange(0, 20_000, step), dtype="int64")
            rows = mx.nd.sparse.row_sparse_array((dense[: ids.size], ids), shape=dense.shape)
            return cost(rows, lambda: kv.row_sparse_pull(0, rows, row_ids=ids))

        costs = [cost(dense, lambda: kv.pull(0, dense)), sparse_cost(1), sparse_cost(100)]
        print(json.dumps(costs) + "\\n", end="")
    """
    result = mpiexec(2, *python(program, kind), env={"MXCORE_MPI": plugin})
    assert result.returncode == 0, result.stderr
    dense, all_rows, few_rows = sum(np.array(json.loads(line)) for line in result.stdout.splitlines())
    assert dense[0] > 2 * 20_000 * 32 * 4
    assert dense[0] * 0.99 < all_rows[0] < dense[0] * 1.15
    assert dense[0] * 0.009 < few_rows[0] < dense[0] * 0.02
    assert all_rows[1] < 1000, "no row travels by itself"


def test_mpi_is_found_in_a_virtual_environment(mpiexec, python, tmp_path):
    (tmp_path / "env/lib").mkdir(parents=True)
    library = shutil.copyfile(PREFIX / "lib/libmpi_abi.so.1", tmp_path / "env/lib/libmpi_abi.so.1")
    variables = {"VIRTUAL_ENV": tmp_path / "env", "LD_LIBRARY_PATH": PREFIX / "lib"}
    assert str(library) in mpiexec(None, *python(LOADED), env=variables).stdout.split()
    # The one beside the launcher comes first, since they belong together.
    assert f"{PREFIX}/lib/libmpi_abi.so.1" in mpiexec(1, *python(LOADED), env=variables).stdout
