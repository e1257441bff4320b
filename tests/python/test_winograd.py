from pathlib import Path

import numpy as np

import mxcore as mx


def trained(**options):
    """The change of ResNet-20's weights in a step, and the kernels that it ran."""
    noise = np.random.default_rng(0)
    data = mx.io.NDArrayIter(
        noise.normal(size=(8, 3, 32, 32)).astype("float32"), noise.integers(10, size=8).astype("float32"), 8
    )
    trainer = mx.Trainer(mx.models.resnet(20), data, mx.optimizer.SGD(learning_rate=0.1), seed=1, threads=2, **options)
    before = flat_weights(trainer)
    with mx.Profiler() as profiler:
        trainer.fit(data, epochs=1)
    return flat_weights(trainer) - before, " ".join(step.kernel for step in profiler.steps())


def flat_weights(trainer):
    weights = trainer.model().weights()
    return np.concatenate([np.ravel(weights[name].asnumpy()) for name in sorted(weights) if name.endswith("_weight")])


def test_resnet20_takes_the_same_step_with_and_without_winograd_and_repeats_its_bits():
    step, kernels = trained()
    direct_step, direct_kernels = trained(winograd=False)
    assert "Winograd" not in direct_kernels
    assert ("Winograd" in kernels) == (step.tobytes() != direct_step.tobytes())
    assert "Winograd" in kernels or "avx2" not in Path("/proc/cpuinfo").read_text().split()
    # Rounding puts a few of the relus' inputs on the other side of 0.
    assert np.linalg.norm(step - direct_step) < 0.02 * np.linalg.norm(direct_step)
    assert step.tobytes() == trained()[0].tobytes()
