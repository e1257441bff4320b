"""Checking that a peer computed what we did, without which the times cannot be compared."""

import math

import numpy as np

from benchmarks.job import Array, Job
from tools.console import DevError

OUTPUT_TOLERANCE = 1e-4  # of the largest output
# Of the norm of the change to the weights. Rounding puts a few ReLUs on the other side of zero, which moves gradients
# far more than it moves outputs.
UPDATE_TOLERANCE = 1e-2
# Each layer adds its own share of those, so beyond this many activations the tolerance grows with their square root.
SHALLOW = 50


def check_agreement(peer: str, ours: dict[str, Array], theirs: dict[str, Array], job: Job, activations: int = 1) -> str:
    """Describes how far apart the results of the first step are, or raises if that is too far."""
    if {name: values.shape for name, values in ours.items()} != {name: values.shape for name, values in theirs.items()}:
        raise DevError(f"the results of {peer} and of mxcore differ in their names or shapes")
    outputs = [name for name in ours if name.split()[0] == "output"]
    errors = [np.abs(ours[name] - theirs[name]).max() / np.abs(theirs[name]).max() for name in outputs]
    differences = {"outputs": (float(np.max(errors)), OUTPUT_TOLERANCE)}
    weights = sorted(set(ours) - set(outputs))
    if weights:
        update = np.concatenate([(theirs[name] - job.array(name)).ravel() for name in weights])
        error = np.concatenate([(theirs[name] - ours[name]).ravel() for name in weights])
        tolerance = UPDATE_TOLERANCE * math.sqrt(max(activations / SHALLOW, 1))
        differences["weight updates"] = (float(np.linalg.norm(error) / np.linalg.norm(update)), tolerance)

    for what, (difference, tolerance) in differences.items():
        if not difference <= tolerance:  # written so that NaN fails
            raise DevError(f"the {what} of {peer} and of mxcore differ by {difference:.1e}, more than {tolerance:.0e}")
    return ", ".join(f"{what} within {difference:.1e}" for what, (difference, _) in differences.items())
