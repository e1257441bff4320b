"""Every operator and small network gives on the test plug-in what MXNet 1.9.1 gave on the CPU."""

import pytest

import mxcore as mx
from tests.gpu.support import GPUS, counting
from tests.mxnet import expected
from tests.mxnet.suites import DETECTORS, DRAWN, INFERENCE, LISTED, RESNET20_STEP, TRAINING


@pytest.mark.parametrize(
    "suite", [*LISTED, *DRAWN, INFERENCE, TRAINING, RESNET20_STEP, DETECTORS], ids=lambda suite: suite.name
)
def test_the_results_are_mxnets(suite):
    recorded = expected.load(expected.FOLDER / suite.file_name)
    with counting() as counts, GPUS[0]:
        errors = {case: suite.too_far(case, mx, recorded[case]) for case in suite.cases}
    assert {case: found for case, found in errors.items() if found} == {}
    assert counts.launches > 0
