"""A JVM on the classes of the checkout, for the suites that run Java and Scala programs."""

import functools
import os
import re

from tools.build import Build
from tools.cache import CHECKOUT
from tools.jvm import MODULES, local_repository, only, provide_jvm, run_maven
from tools.toolchain import provide_toolchain


@functools.cache
def jvm_command():
    """The command that runs a class of the Java or Scala module's tests, and its variables."""
    run_maven(Build(provide_toolchain()), ["test-compile", *only(["scala"])])
    version = re.search(r"scala-library</artifactId>\s*<version>(.*?)<", (CHECKOUT / "scala/pom.xml").read_text())[1]
    paths = [CHECKOUT / module / "target" / each for module in MODULES for each in ("classes", "test-classes")]
    paths.append(local_repository() / f"org/scala-lang/scala-library/{version}/scala-library-{version}.jar")
    options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", f"-Dmxcore.library.path={CHECKOUT}/java/target/native"]
    command = [provide_jvm().program("java"), *options, "-cp", os.pathsep.join(map(str, paths))]
    return command, {"LD_LIBRARY_PATH": CHECKOUT / "java/target/runtime"}
