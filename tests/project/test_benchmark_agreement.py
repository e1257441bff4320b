"""The benchmark refuses to compare times when the contenders computed different things."""

import numpy as np
import pytest

from benchmarks.agreement import check_agreement
from benchmarks.job import Job
from tools.console import DevError

# The step changes the weights by (3, 4), which is tiny beside the weights themselves.
THEIRS = {"output": np.array([0.2, 0.8]), "fc_weight": np.array([1003.0, 1004.0])}


@pytest.fixture
def job(tmp_path):
    np.save(tmp_path / "fc_weight.npy", [1000.0, 1000.0])
    return Job(tmp_path, threads=1)


def test_small_differences_are_reported(job):
    ours = {"output": np.array([0.200008, 0.8]), "fc_weight": np.array([1003.01, 1004.0])}
    assert check_agreement("peer", ours, THEIRS, job) == "outputs within 1.0e-05, weight updates within 2.0e-03"


def test_only_a_deep_network_may_differ_more(job):
    ours = {**THEIRS, "fc_weight": np.array([1003.07, 1004.0])}
    assert check_agreement("peer", ours, THEIRS, job, activations=200).endswith("1.4e-02")
    with pytest.raises(DevError, match="weight updates of peer"):
        check_agreement("peer", ours, THEIRS, job, activations=50)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("output", [0.201, 0.799], "outputs of peer"),
        ("output", [np.nan, 0.8], "outputs of peer"),
        ("output", [[0.2, 0.8]], "names or shapes"),
        ("fc_weight", [1003.1, 1004.0], "weight updates of peer"),
    ],
)
def test_large_ones_are_refused(job, name, values, message):
    with pytest.raises(DevError, match=message):
        check_agreement("peer", {**THEIRS, name: np.array(values)}, THEIRS, job)
