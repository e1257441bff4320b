"""C, Python, Java and Scala compute the same bits. The last two are the examples, built against the packaged jars."""

import os
import re
import runpy
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tools.cache import CHECKOUT

HERE = Path(__file__).parent
LAST = "net-0005.params"


def scores_in(output):
    """Each language prints enough digits to give back the float32."""
    scores = [(name, np.float32(score)) for name, score in re.findall(r"(red|green|blue)\t(\S+)\n", output)]
    assert len(scores) == 3, output
    return scores


@pytest.fixture(scope="module")
def from_c(tmp_path_factory, run, records, red_picture):
    folder = tmp_path_factory.mktemp("c")
    program = Path(os.environ["MXCORE_BUILD"]) / "tests/languages/train_and_classify"
    return folder, scores_in(run(program, records, "net", red_picture, folder=folder))


def test_the_four_train_the_same_bytes_and_give_the_same_scores(
    tmp_path, run, run_project, records, red_picture, from_c
):
    """mxnet#11242: the picture is 80 by 45, and has distinct R, G and B."""
    programs = {
        "python": lambda *arguments: run(sys.executable, HERE / "train_and_classify.py", *arguments, folder=tmp_path),
        "java": lambda *arguments: run_project(CHECKOUT / "examples/java", *arguments),
        "scala": lambda *arguments: run_project(CHECKOUT / "examples/scala", *arguments),
    }
    c_folder, c_scores = from_c
    for language, program in programs.items():
        (tmp_path / language).mkdir()
        assert scores_in(program(records, tmp_path / language / "net", red_picture)) == c_scores, language
        assert (tmp_path / language / LAST).read_bytes() == (c_folder / LAST).read_bytes(), language


def test_they_have_learnt_the_colours_and_the_scores_have_digits_to_compare(from_c):
    _, scores = from_c
    assert scores[0][0] == "red"
    assert scores[0][1] > 0.9
    assert len({score for _, score in scores} - {0}) == 3


def test_each_kind_of_chance_reaches_those_bytes(tmp_path, records, from_c):
    train = runpy.run_path(HERE / "train_and_classify.py")["train"]
    changes = [{}, {"seed": 2}, {"shuffle": False}, {"rand_crop": False}, {"rand_mirror": False}, {"brightness": 0}]
    for number, change in enumerate(changes):
        folder = tmp_path / str(number)
        folder.mkdir()
        train(records, folder / "net", **change)
        assert ((folder / LAST).read_bytes() == (from_c[0] / LAST).read_bytes()) == (not change), change


def test_a_new_project_needs_only_the_repository(run_project, red_picture, from_c):
    folder, scores = from_c
    assert scores_in(run_project(HERE / "newcomer", folder / "net", red_picture, installed=False)) == scores


def test_scala_3_can_use_the_package(run_project, red_picture, from_c):
    folder, scores = from_c
    assert scores_in(run_project(HERE / "scala3", folder / "net", red_picture)) == scores


@pytest.mark.parametrize(
    ("classifier", "member"),
    [
        ("sources", "org/mxcore/scala/Tensor.scala"),
        ("sources", "org/mxcore/scala/TensorOperators.scala"),
        ("javadoc", "org/mxcore/scala/Tensor$.html"),
    ],
)
def test_the_scala_package_comes_with_sources_and_documentation(dist, classifier, member):
    (jar,) = dist.glob(f"org/mxcore/mxcore-scala_2.13/*/*-{classifier}.jar")
    with zipfile.ZipFile(jar) as archive:
        assert member in archive.namelist()
