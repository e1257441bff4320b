"""Every fenced block of the README and of docs/ runs, unless it is `text` or says why not.

The blocks of a page in one language share a scope, and start from the files that the README's example leaves.
"""

import os
import re
from pathlib import Path

import pytest

from tests.languages.jvm import jvm_command
from tests.manual.pages import FENCED, PAGES, README, blocks_of, examples_of, text_of
from tools.cache import CHECKOUT
from tools.jvm import local_repository

LANGUAGES = ("sh", "python", "c", "java", "scala")
# Shell lines run as they stand, so none may start the build again, install anything or name another machine.
UNFIT_TO_RUN = re.compile(r"\./dev\b|\b(pip|mvn|meson|ssh|srun|curl|wget|git)\b|\s--?(host|machinefile|f\b)")


@pytest.mark.parametrize("page", PAGES)
def test_every_block_runs_or_says_why_not(page):
    assert not re.search("^ *(```|~~~|<!-- not run)", FENCED.sub("", text_of(page)), re.MULTILINE)
    for block in blocks_of(page):
        is_fit = block.language in LANGUAGES and not (block.language == "sh" and UNFIT_TO_RUN.search(block.code))
        assert is_fit or block.excuse or block.language == "text", (
            f"{page}:{block.line}: this block cannot run; put <!-- not run: REASON --> on the line above its fence"
        )


@pytest.mark.parametrize("page", [page for page in PAGES if page != README and examples_of(page, "sh", "python")])
def test_shell_and_python(run_page, page):
    run_page(page)


def assert_the_readmes_answer(line, readme):
    """The README's example names the same class with the same score in each language as in Python."""
    (name, score), (python_name, python_score) = line.split(), readme[1].splitlines()[-1].split()
    assert name == python_name == "cat"
    assert float(score) == pytest.approx(float(python_score), rel=1e-5)


def program_of(language, marker):
    """One scope for each page, from the README on. `marker` spells a block's place for the compiler's messages."""
    pages = [[f"{marker.format(block)}\n{block.code}" for block in examples_of(page, language)] for page in PAGES]
    return [f"{{\n{''.join(blocks)}}}\n" for blocks in pages if blocks]


def test_c(run, folder, readme):
    scopes = program_of("c", '#line {0.line} "{0.page}"')
    body = "".join(f"{scope}assert(core_live_handles() == 0);\n" for scope in scopes)
    headers = ["<assert.h>", "<string.h>", '"check.h"', '"read_file.h"']
    (folder / "manual.c").write_text(
        "".join(f"#include {each}\n" for each in headers) + f"int main(void) {{\n{body}}}\n"
    )
    library = Path(os.environ["MXCORE_BUILD"]) / "capi"
    flags = ["-std=c99", "-Wall", "-Werror", f"-I{CHECKOUT}/capi/include", f"-I{CHECKOUT}/examples/c"]
    link = [f"-L{library}", f"-Wl,-rpath,{library}", "-Wl,--allow-shlib-undefined", "-lcore"]
    run(os.environ["CC"], *flags, "manual.c", *link)
    assert_the_readmes_answer(run("./a.out").splitlines()[0], readme)


def test_java(run, folder, readme):
    body = "".join(program_of("java", "// {0.page}:{0.line}"))
    imports = "import java.nio.file.*;\nimport java.util.*;\nimport org.mxcore.*;\n"
    main = f"public static void main(String[] arguments) throws Exception {{\n{body}}}"
    (folder / "Manual.java").write_text(f"{imports}class Manual {{\n{main}\n}}\n")
    java, variables = jvm_command()
    assert_the_readmes_answer(run(*java, "-ea", "Manual.java", **variables).splitlines()[0], readme)


def test_scala(run, folder, readme):
    body = "".join(f"locally {scope}" for scope in program_of("scala", "// {0.page}:{0.line}"))
    main = f"def main(arguments: Array[String]): Unit = {{\n{body}}}"
    imports = "import java.nio.file.Path\nimport org.mxcore.scala._\n"
    (folder / "Manual.scala").write_text(f"{imports}object Manual {{\n{main}\n}}\n")
    (*java, class_path), variables = jvm_command()
    version = re.search(r"scala-library-([\d.]+)\.jar", class_path)[1]
    jars = [
        local_repository() / f"org/scala-lang/{name}/{version}/{name}-{version}.jar"
        for name in ("scala-compiler", "scala-reflect")
    ]
    compiler = [*java, os.pathsep.join([class_path, *map(str, jars)]), "scala.tools.nsc.Main", "-usejavacp"]
    run(*compiler, "-deprecation", "-Werror", "Manual.scala")
    assert_the_readmes_answer(run(*java, f"{class_path}{os.pathsep}.", "Manual", **variables).splitlines()[0], readme)
