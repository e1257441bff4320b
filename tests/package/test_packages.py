"""The wheel, the C archive and the jars, used as their users would, away from the checkout and the build folder."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest

import mxcore as mx
from tests.distributed.launching import Launcher
from tools import pep517
from tools.cache import CHECKOUT
from tools.jvm import provide_jvm
from tools.metadata import version

DATA = CHECKOUT / "examples/data"
TEST_SET = [DATA / "t10k-images-idx3-ubyte.gz", DATA / "t10k-labels-idx1-ubyte.gz"]


def output_of(*command, folder, **variables):
    environment = {**os.environ, "PYTHONPATH": "", **{name: str(value) for name, value in variables.items()}}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    output_of(sys.executable, "-m", "tools.package", folder, folder=CHECKOUT)
    return folder


@pytest.fixture(scope="module")
def site(dist):
    (wheel,) = dist.glob("*.whl")
    output_of(sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target=site", wheel, folder=dist)
    return dist / "site"


@pytest.fixture(scope="module")
def c_prefix(dist):
    (archive,) = dist.glob("mxcore-c-*.tar.gz")
    with tarfile.open(archive) as tar:
        tar.extractall(dist, filter="data")
    return (dist / archive.name.removesuffix(".tar.gz")).rename(dist / "moved")


@pytest.fixture(scope="module")
def checkpoint(dist, site):
    script = CHECKOUT / "examples/python/train_lenet.py"
    flags = ["--data", DATA, "--prefix", dist / "lenet", "--epochs", "2"]
    output_of(sys.executable, script, *flags, folder=dist, PYTHONPATH=site)
    return dist / "lenet"


@pytest.fixture(scope="module")
def classified_in_the_build(checkpoint):
    program = os.path.join(os.environ["MXCORE_BUILD"], "examples/c/classify")
    output = output_of(program, checkpoint, *TEST_SET, folder=checkpoint.parent)
    assert output
    return output


def test_both_hold_the_same_library(site, c_prefix):
    assert (site / "mxcore/lib/libcore.so.1").read_bytes() == (c_prefix / "lib/libcore.so.1").read_bytes()


def test_the_wheel_installs_the_command(site, checkpoint):
    assert "FullyConnected" in output_of(
        site / "bin/mxcore", "inspect", checkpoint, folder=site.parent, PYTHONPATH=site
    )


def test_the_packages_carry_the_mpi_plugins_and_no_mpi(tmp_path, site, c_prefix):
    for folder in (site / "mxcore/lib", c_prefix / "lib"):
        assert sorted(path.name for path in folder.glob("*mpi*")) == ["libmxcore_mpi_abi.so", "libmxcore_mpich.so"]
    program = "import mxcore as mx; print(mx.kv.create('dist_sync').num_workers, end='')"
    with contextlib.closing(Launcher(tmp_path)) as mpiexec:
        result = mpiexec(2, sys.executable, "-c", program, env={"PYTHONPATH": site})
    assert (result.returncode, result.stdout) == (0, "22"), result.stderr


def test_without_mpi_the_error_says_what_to_install(tmp_path, c_prefix):
    if re.search(r"libmpi(_abi|ch)?\.so\.12?\b", output_of("/sbin/ldconfig", "-p", folder=tmp_path)):
        pytest.skip("this system has an MPI of its own")
    (tmp_path / "store.c").write_text(
        """#include <mxcore/mxcore.h>
        #include <stdio.h>
        int main(void) {
          core_kvstore* store = NULL;
          if (core_kvstore_create("dist_sync", NULL, &store) != CORE_DEVICE_ERROR) return 1;
          puts(core_last_error());
          return core_kvstore_create("local", NULL, &store);
        }"""
    )
    output_of(os.environ["CC"], "store.c", f"-I{c_prefix}/include", f"-L{c_prefix}/lib", "-lcore", folder=tmp_path)
    # The compiler adds its own folder, which has MPICH.
    output_of("patchelf", "--set-rpath", c_prefix / "lib", "a.out", folder=tmp_path)
    message = output_of("./a.out", folder=tmp_path, PATH="")
    assert 'needs MPI, and none was found; install MPICH, with "pip install mpich"' in message


def jar(dist, artifact, suffix=""):
    return dist / "maven/org/mxcore" / artifact / version() / f"{artifact}-{version()}{suffix}.jar"


def test_the_platform_jar_holds_the_same_libraries_and_their_notices(dist, site):
    libraries = list((site / "mxcore/lib").iterdir())
    assert site / "mxcore/lib/libcore.so.1" in libraries
    with zipfile.ZipFile(jar(dist, "mxcore-native-linux-x86_64")) as platform:
        for library in libraries:
            assert platform.read(f"META-INF/mxcore/linux-x86_64/{library.name}") == library.read_bytes()
        assert "META-INF/licenses/bundled/onednn/LICENSE" in platform.namelist()


def test_the_source_and_javadoc_jars_have_the_generated_classes(dist):
    for suffix, name in (("-sources", "org/mxcore/Ops.java"), ("-javadoc", "org.mxcore/org/mxcore/Ops.html")):
        with zipfile.ZipFile(jar(dist, "mxcore-java", suffix)) as archive:
            assert name in archive.namelist()


def test_a_java_module_serves_pythons_bytes_with_the_jars_alone(tmp_path, dist):
    model = mx.Model.load(CHECKOUT / "tests/data/formats/tiny")
    (tmp_path / "tiny.model").write_bytes(model.to_bytes())
    (tmp_path / "module-info.java").write_text("module consumer { requires org.mxcore; }")
    jvm = provide_jvm()
    jars = f"{jar(dist, 'mxcore-java')}:{jar(dist, 'mxcore-native-linux-x86_64')}"
    sources = ["module-info.java", CHECKOUT / "tests/package/Consumer.java"]
    output_of(jvm.program("javac"), "--module-path", jars, "-d", "classes", *sources, folder=tmp_path)

    options = ["-Xcheck:jni", f"-Dmxcore.cache={tmp_path / 'cache'}", "--module-path", f"{jars}:classes"]
    output = output_of(jvm.program("java"), *options, "-m", "consumer/consumer.Consumer", "tiny.model", folder=tmp_path)
    scores, mapped = output.split("\n", 1)
    (expected,) = model.predictor(threads=1).run(np.ones((1, 2, 6, 5)))
    assert np.float32(json.loads(scores)).tolist() == expected[0].tolist()
    assert f"{tmp_path}/cache/native/" in mapped
    assert sys.prefix not in mapped
    assert os.environ["MXCORE_BUILD"] not in mapped


def test_nothing_is_loaded_from_the_toolchain(site):
    (module,) = site.rglob("_native*.so")
    loaded = output_of("ldd", module, folder=site)
    assert "libdnnl-mxcore-" in loaded
    assert "not found" not in loaded
    assert sys.prefix not in loaded


def test_the_private_libraries_define_only_private_names(c_prefix):
    libraries = list(c_prefix.glob("lib/*-mxcore-*"))
    assert libraries
    for library in libraries:
        lines = output_of(os.environ["NM"], "-D", "--defined-only", library, folder=c_prefix).splitlines()
        assert [name for _, kind, name in map(str.split, lines) if kind != "A" and not name.startswith("mxcore_")] == []


def test_the_notices_come_along(site, c_prefix):
    assert (c_prefix / "share/licenses/mxcore/bundled/onednn/LICENSE").is_file()
    assert list(site.glob("mxcore-*.dist-info/licenses/bundled/onednn/LICENSE"))


def test_a_program_built_with_pkg_config_serves_what_the_wheel_trained(
    tmp_path, c_prefix, checkpoint, classified_in_the_build
):
    flags = output_of(
        "pkg-config", "--cflags", "--libs", "mxcore", folder=tmp_path, PKG_CONFIG_PATH=c_prefix / "lib/pkgconfig"
    )
    output_of(os.environ["CC"], CHECKOUT / "examples/c/classify.c", *flags.split(), "-lm", folder=tmp_path)
    assert output_of("./a.out", checkpoint, *TEST_SET, folder=tmp_path) == classified_in_the_build


@pytest.mark.skipif(not (shutil.which("cmake") and shutil.which("make")), reason="needs CMake and Make")
def test_a_program_built_with_cmake_does_too(tmp_path, c_prefix, checkpoint, classified_in_the_build):
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.16)
        project(classify C)
        find_package(mxcore 0.1 REQUIRED)
        add_executable(classify "{CHECKOUT}/examples/c/classify.c")
        target_link_libraries(classify mxcore::core m)"""
    )
    output_of("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={c_prefix}", folder=tmp_path, LDFLAGS="")
    output_of("cmake", "--build", "build", folder=tmp_path)
    assert output_of("build/classify", checkpoint, *TEST_SET, folder=tmp_path) == classified_in_the_build


def test_the_source_distribution_configures(tmp_path):
    name = pep517.build_sdist(str(tmp_path))
    with tarfile.open(tmp_path / name) as tar:
        tar.extractall(tmp_path, filter="data")
    source = tmp_path / name.removesuffix(".tar.gz")
    assert "Name: mxcore\n" in (source / "PKG-INFO").read_text()
    output_of("meson", "setup", "build", folder=source)
