"""Trainer and Module under mpiexec."""

import sys
from pathlib import Path

import numpy as np
import pytest

import mxcore as mx
from tests.distributed import training_programs as programs
from tests.distributed.training_programs import command, results_in


@pytest.fixture
def run(mpiexec, tmp_path):
    """What a function of training_programs.py returns on each rank."""

    def on_ranks(ranks, function, *arguments):
        result = mpiexec(ranks, *command(function, *arguments))
        assert result.returncode == 0, result.stdout + result.stderr
        return results_in(tmp_path, ranks or 1)

    return on_ranks


def assert_close(found, expected, tolerance=0, case=""):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, 0, tolerance, equal_nan=False, err_msg=f"{case} {name}")


def trained(weights):
    return {name: values for name, values in weights.items() if "moving" not in name}


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_one_two_and_four_ranks_train_the_same_weights(run):
    """mxnet#9611: 101 records on 4 workers, and shards smaller than a batch"""
    (alone,) = run(None, programs.many_runs)
    assert alone["plain"]["steps"] == 12
    assert alone["plain"]["metrics"]["validation accuracy"] > 0.9
    assert alone["module"]["metrics"]["count"] == 100
    for ranks in (2, 4):
        first, *others = run(ranks, programs.many_runs)
        for case, expected in alone.items():
            assert first[case]["steps"] == expected["steps"], case
            assert_close(first[case]["weights"], expected["weights"], 2e-6, case)
            assert_close(first[case]["metrics"], expected["metrics"], 2e-6, case)
            for other in others:
                assert_close(other[case]["weights"], first[case]["weights"], 0, case)
                for key in ("state", "steps", "metrics"):
                    assert other[case][key] == first[case][key], (case, key)


def test_compressed_gradients_keep_ranks_identical_and_still_teach(run):
    first, second = run(2, programs.compressed)
    for kind in ("bfloat16", "2bit"):
        assert_close(second[kind]["weights"], first[kind]["weights"])
        assert not np.array_equal(first[kind]["weights"]["fc1_weight"], first["none"]["weights"]["fc1_weight"])
        assert first[kind]["metrics"]["validation accuracy"] > 0.8
    assert_close(first["bfloat16"]["weights"], first["none"]["weights"], 0.005)


def test_a_job_that_is_stopped_killed_and_relaunched_ends_with_the_bytes_of_an_unbroken_one(run, mpiexec, tmp_path):
    """NVIDIA/DALI#1791, and the worker that dies of mxnet#9611"""
    options = {"compression": "2bit"}
    whole = run(2, programs.long_run, "whole", options)
    assert [each["steps"] for each in whole] == [20, 20]
    assert not np.array_equal(*(each["weights"]["bn_moving_mean"] for each in whole))

    stopped = run(2, programs.long_run, "parts", options, [1, 6, "SIGTERM"])
    assert [(each["first step"], each["steps"], each["stopped"]) for each in stopped] == [(0, 7, True)] * 2
    for victim, step in ((1, 10), (0, 15)):
        # The launcher gives up long before the ranks' own timeout could end the job.
        patient = options | {"timeout": 3600}
        assert mpiexec(2, *command(programs.long_run, "parts", patient, [victim, step, "SIGKILL"])).returncode != 0
    resumed = run(2, programs.long_run, "parts", options)

    assert [each["first step"] for each in resumed] == [14, 14]
    assert sorted(files_in(tmp_path / "whole/0")) == [
        *(f"net-00{step}.{kind}" for step in (16, 20) for kind in ("params", "states")),
        "net-symbol.json",
    ]
    assert files_in(tmp_path / "parts/0") == files_in(tmp_path / "whole/0")
    assert files_in(tmp_path / "parts/1") == {}
    for found, expected in zip(resumed, whole, strict=True):
        assert_close(found["weights"], expected["weights"])
        assert found["log"][-1] == expected["log"][-1]


def test_a_run_goes_on_with_another_number_of_ranks(run, tmp_path):
    options, steps = {"compression": "2bit"}, 0
    for ranks, accident in ((2, [0, 4, "SIGTERM"]), (3, [2, 9, "SIGTERM"]), (2, [0, 12, "SIGTERM"]), (None, None)):
        saved = steps and {name: each.asnumpy() for name, each in mx.Model.load(tmp_path / "a/0/net").weights().items()}
        results = run(ranks, programs.long_run, "a", options, accident)
        for each in results:
            assert each["first step"] == steps
            assert_close(each["first weights"], saved or results[0]["first weights"])
        steps = results[0]["steps"]
    assert steps == 20
    assert results[0]["log"][-1]["validation accuracy"] > 0.9


def test_a_schedule_goes_on_when_an_asynchronous_run_changes_its_ranks(run):
    options = {"kvstore": "dist_async", "meeting_period": 1}
    run(2, programs.long_run, "a", options, [0, 4, "SIGTERM"])
    (alone,) = run(None, programs.long_run, "a", {}, [0, 8, "SIGTERM"])
    assert (alone["first step"], alone["first update"]) == (5, 5)
    for each in run(2, programs.long_run, "a", options):
        assert (each["first step"], each["first update"]) == (9, 9)


def test_an_asynchronous_rank_that_gets_only_padding_keeps_to_the_schedule(run):
    assert run(2, programs.padded_asynchronously) == [(12, 12, pytest.approx(0.08))] * 2


@pytest.mark.parametrize("step", [9, 12], ids=["within an epoch", "at its end"])
def test_a_silent_rank_ends_the_job_and_the_checkpoint_stays_whole(run, mpiexec, step):
    result = mpiexec(2, *command(programs.long_run, "a", {"timeout": 5}, [1, step, "SIGSTOP"]))
    assert result.returncode != 0
    assert "rank 1" in result.stderr
    assert run(None, programs.long_run, "a", {})[0]["first step"] == 8


def test_ranks_that_disagree_are_told_how_and_may_go_on(run):
    causes = {
        "shapes": ["fc1_weight", "[9, 6]"],
        "graph": ["disagree about the graph"],
        "compression": ["compression", "2bit"],
        "options": ["rank 1", '"nothing" is no parameter'],
        "rate": ["learning rate", "1.1"],
        "batch size": ["20 rows", "21"],
        "order": ["other labels", "same order"],
        "steps": ["checkpoint 1 after step 0", "step 1"],
        "disk": ["rank 0", "/dev/null/net"],
        "label": ["rank 1", "is 3 in row"],
    }
    for errors, weights, undisturbed in run(2, programs.disagreements):
        assert errors.keys() == causes.keys()
        for case, words in causes.items():
            assert all(word in errors[case] for word in words), errors[case]
        assert_close(weights, undisturbed)


def test_asynchronous_ranks_learn_stop_together_and_resume(run):
    first, second = run(2, programs.asynchronous)
    for each in (first, second):
        assert (each["samples"], each["stopped at"], each["steps"]) == (101, 16, 24)
        assert each["updates"] == 16
        assert each["accuracy"] > 0.9
        assert_close(each["resumed"], each["saved"])
    assert_close(trained(first["saved"]), trained(second["saved"]))


@pytest.mark.parametrize("store", ["dist_sync", "dist_async"])
def test_a_script_written_for_mxnet(mpiexec, tmp_path, store):
    script = Path(__file__).parents[1] / "python/scripts/image_classification.py"
    result = mpiexec(2, sys.executable, "-W", "error", script, store)
    assert result.returncode == 0, result.stderr
    if store == "dist_sync":
        first, second = (mx.model.load_params(tmp_path / prefix, 4)[0] for prefix in ("net", "net-1"))
        assert_close(*({name: each.asnumpy() for name, each in weights.items()} for weights in (first, second)))
