"""Each package of the plug-in is found by the main one with nothing set. Without a GPU, that is as far as it goes."""

import os
import shutil
import subprocess
import sys
import tarfile

import pytest

from tools.build import Build
from tools.bundles import write_cuda_bundle
from tools.cache import CHECKOUT
from tools.jvm import provide_jvm, run_maven
from tools.metadata import version
from tools.package import bundled, make_c_archive, make_cuda_wheel, make_wheel
from tools.toolchain import provide_toolchain

PYTHON = "import mxcore as mx; mx.context.num_gpus(); print(open('/proc/self/maps').read())"
C = """#include <mxcore/mxcore.h>
#include <stdio.h>
int main(void) {
  core_device_wait("gpu:0");
  FILE* maps = fopen("/proc/self/maps", "r");
  for (int byte; (byte = fgetc(maps)) != EOF;) putchar(byte);
}"""
JAVA = """import java.nio.file.*;
import org.mxcore.*;
class Program {
  public static void main(String[] arguments) throws Exception {
    System.out.println(Device.gpuCount() + Files.readString(Path.of("/proc/self/maps")));
  }
}"""


def output_of(*command, folder, **variables):
    environment = {
        name: value for name, value in os.environ.items() if name not in ("MXCORE_CUDA_PLUGIN", "PYTHONPATH")
    }
    result = subprocess.run(
        command, cwd=folder, env=environment | variables, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def plugins_in(maps):
    return {line.split()[-1] for line in maps.splitlines() if "libmxcore_cuda" in line}


@pytest.fixture(scope="module")
def build():
    return Build(provide_toolchain())


@pytest.fixture(scope="module")
def stage(build):
    with bundled(build) as folder:
        write_cuda_bundle(build, folder / "cuda")
        yield folder


def test_the_wheel(build, stage, tmp_path):
    def installed(wheel):
        # pip's --target does not add to a folder that it has filled.
        pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile", "--ignore-installed"]
        output_of(*pip, "--prefix=prefix", wheel, folder=tmp_path)
        (site,) = tmp_path.glob("prefix/lib/python*/site-packages")
        return site, plugins_in(output_of(sys.executable, "-c", PYTHON, folder=tmp_path, PYTHONPATH=str(site)))

    assert installed(make_wheel(build, stage, tmp_path))[1] == set()
    wheel = make_cuda_wheel(stage / "cuda", tmp_path)
    assert wheel.name == f"mxcore_cuda-{version()}-py3-none-manylinux_2_35_x86_64.whl"
    site, loaded = installed(wheel)
    assert loaded == {f"{site}/mxcore_cuda/libmxcore_cuda.so"}
    info = site / f"mxcore_cuda-{version()}.dist-info"
    assert f"Requires-Dist: mxcore=={version()}\n" in (info / "METADATA").read_text()
    assert "NVIDIA" in next(info.glob("licenses/bundled/cuda-cudart-static*/LICENSE")).read_text(errors="replace")


def test_the_c_archive(stage, tmp_path):
    archive = make_c_archive(stage, tmp_path, stage / "cuda")
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path, filter="data")
    prefix = tmp_path / archive.name.removesuffix(".tar.gz")
    (tmp_path / "program.c").write_text(C)
    flags = output_of("pkg-config", "--cflags", "--libs", f"{prefix}/lib/pkgconfig/mxcore.pc", folder=tmp_path)
    output_of(os.environ["CC"], "program.c", *flags.split(), folder=tmp_path)
    assert plugins_in(output_of("./a.out", folder=tmp_path)) == {f"{prefix}/lib/libmxcore_cuda.so"}
    assert (prefix / "share/licenses/mxcore-cuda/bundled/README").is_file()


def test_the_jar(build, tmp_path):
    modules = ["java", "java/linux-x86_64", "java/linux-x86_64-cuda"]
    skipped = [f"-D{what}.skip" for what in ("maven.test", "maven.javadoc", "maven.source")]
    run_maven(build, ["package", "-Pcuda", *skipped, "--projects", ",".join(modules)])
    jars = [shutil.copy(next((CHECKOUT / each).glob(f"target/*-{version()}.jar")), tmp_path) for each in modules]
    (tmp_path / "Program.java").write_text(JAVA)
    jvm = provide_jvm()
    output_of(jvm.program("javac"), "-cp", jars[0], "Program.java", folder=tmp_path)

    def loaded(*options):
        java = [jvm.program("java"), f"-Dmxcore.cache={tmp_path}/cache"]
        return plugins_in(output_of(*java, *options, "Program", folder=tmp_path))

    (plugin,) = loaded("-cp", ":".join([".", *jars]))
    assert plugin.startswith(f"{tmp_path}/cache/native/")
    assert loaded("-cp", ".", "-p", ":".join(jars), "--add-modules", "org.mxcore,org.mxcore.cuda") == {plugin}
    assert loaded("-cp", ":".join([".", *jars[:2]])) == set()
