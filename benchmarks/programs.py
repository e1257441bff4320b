"""The contenders that are built from this checkout: mxcore from each language, and peers on the JVM.

All speak the protocol of worker.py. Those that are not in Python read the input from the job's `raw_input_file`, and
give their first results as the list "output" in their first reply.
"""

import functools
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.peers import ONNX_WRITER, Command, Peer
from tools.build import Build
from tools.cache import CHECKOUT
from tools.jvm import only, provide_jvm, run_maven
from tools.toolchain import provide_toolchain


@dataclass(frozen=True)
class Program:
    title: str
    command: Callable[[], Command]  # builds it if need be
    settings: tuple[str, ...] = ("",)  # each is timed, and the fastest counts
    converters: tuple[Peer, ...] = ()  # whose `prepare` writes the files that it reads


def _in_python() -> Command:
    return [sys.executable, "-m", "benchmarks.worker", "ours"]


def _in_c() -> Command:
    build = Build(provide_toolchain())
    build.make(["benchmark_worker"])
    return [build.targets()["benchmark_worker"].files[0]]


@functools.cache
def _class_path() -> str:
    """With the bundled library that users get, but without making jars."""
    goal = ["prepare-package", "-Dmaven.test.skip", "--activate-profiles", "benchmarks"]
    run_maven(Build(provide_toolchain()), [*goal, *only(["benchmarks/jvm"])])
    target = CHECKOUT / "benchmarks" / "jvm" / "target"
    return os.pathsep.join([str(target / "classes"), (target / "classpath.txt").read_text()])


def _on_the_jvm(contender: str) -> Callable[[], Command]:
    """`contender` is a class of benchmarks/jvm. The heap is small, so that it hides no native memory."""
    options = ["-Xmx64m", "-XX:+UseSerialGC"]
    worker = "org.mxcore.benchmarks.Worker"
    return lambda: [provide_jvm().program("java"), *options, "-cp", _class_path(), worker, contender]


PYTHON = Program("mxcore", _in_python)
C = Program("mxcore from C", _in_c)
JAVA = Program("mxcore from Java", _on_the_jvm("FromJava"), ("direct buffer",))
SCALA = Program("mxcore from Scala", _on_the_jvm("FromScala"))
ONNX_RUNTIME_FROM_JAVA = Program(
    "ONNX Runtime from Java", _on_the_jvm("OnnxRuntime"), ("all threads", "one thread"), converters=(ONNX_WRITER,)
)
