"""Sparse matrices to and from SciPy, which has an environment of its own."""

import subprocess

from tools.environments import SCIPY

PROGRAM = """
import numpy as np, scipy.sparse, mxcore as mx

matrix = [[2, 0, 1, 0], [0, 0, 0, 0], [0, 3, 0, 0]]
for kind in (scipy.sparse.coo_matrix, scipy.sparse.coo_array):
    array = mx.nd.array(kind(([1.0, 1, 1, 3], ([0, 0, 0, 2], [0, 0, 2, 1])), shape=(3, 4)))
    assert (array.stype, array.dtype, array.asnumpy().tolist()) == ("csr", np.float64, matrix)
assert array.asscipy().toarray().tolist() == matrix
assert mx.nd.sparse.csr_matrix(([2, 1, 3], ([0, 0, 2], [0, 2, 1])), shape=(3, 4)).asnumpy().tolist() == matrix
assert next(mx.io.NDArrayIter(array.asscipy(), batch_size=2)).data[0].indptr.asnumpy().tolist() == [0, 2, 2]
"""


def test_scipy_matrices_cross_both_ways():
    subprocess.run([SCIPY.python(), "-W", "error", "-c", PROGRAM], check=True)
