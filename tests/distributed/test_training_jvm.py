"""Java and Scala under mpiexec. The programs are among their modules' tests."""

import re

import numpy as np
import pytest

import mxcore as mx
from tests.languages.jvm import jvm_command

PROGRAMS = {"java": "org.mxcore.RankMain", "scala": "org.mxcore.scala.RankMain"}


def in_python(folder):
    """The same run, unbroken and in one process."""
    features = np.sin(np.arange(101 * 4) * 0.37).reshape(101, 4)
    labels = features[:, 0] > features[:, 3]
    np.savetxt(folder / "features.csv", features, delimiter=",")
    np.savetxt(folder / "labels.csv", labels, fmt="%d")
    data = mx.io.CSVIter(folder / "features.csv", (4,), folder / "labels.csv", batch_size=20, shuffle=True, seed=1)
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc"), name="softmax")
    trainer = mx.Trainer(net, data, mx.optimizer.SGD(learning_rate=0.5, momentum=0.5), seed=1)
    history = trainer.fit(data, epochs=3, metrics="ce", progress=False)
    return trainer.model().weights(), history[-1]["cross-entropy"]


@pytest.mark.parametrize("language", PROGRAMS)
def test_two_ranks_stop_resume_and_train_what_one_does_in_python(mpiexec, tmp_path, language):
    weights, loss = in_python(tmp_path)
    command, variables = jvm_command()
    result = mpiexec(2, *command, PROGRAMS[language], "net", env=variables)
    assert result.returncode == 0, result.stdout + result.stderr

    reports = sorted(re.findall(r"rank (\d) of 2 stopped at (\d+), ended at (\d+) with (\S+)", result.stdout))
    assert [each[:3] for each in reports] == [("0", "7", "18"), ("1", "7", "18")]
    assert [float(each[3]) for each in reports] == pytest.approx([loss] * 2, abs=1e-5)
    assert sorted(path.name for path in tmp_path.glob("*.params")) == ["net-0015.params", "net-0018.params"]
    for name, weight in mx.Model.load(tmp_path / "net").weights().items():
        np.testing.assert_allclose(weight.asnumpy(), weights[name].asnumpy(), atol=1e-5)
