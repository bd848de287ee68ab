"""Each kind of kernel that is cut into tasks, on odd sizes that are large enough for that.

`tools/dev check` also runs these with the generated code under the sanitizers.
"""

import numpy as np
import pytest
from helpers import inputs_like
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

import croton as ct

pytestmark = pytest.mark.threads


def scattered(x):
    sums = np.zeros((5, x.shape[1]))
    np.add.at(sums, np.arange(len(x)) % 5, x)
    return sums


def convolved(x, w):
    return np.einsum("nchwij,ocij->nohw", sliding_window_view(x, (3, 3), (2, 3)), w, optimize=True)


def recurrent(x):
    def step(carry, _):
        return ct.tanh(carry) + x, None

    return ct.scan(step, x, length=2)[0]


MATRIX = [(1031, 515)]
KERNELS = {
    "map": (MATRIX, lambda x: ct.exp(x) * x, lambda x: np.exp(x) * x),
    "total": (MATRIX, ct.sum, np.sum),
    "columns": (MATRIX, lambda x: ct.sum(x, 0), lambda x: x.sum(0)),
    "argmax": (MATRIX, ct.argmax, np.argmax),
    "rows": (MATRIX, ct.softmax, lambda x: special.softmax(x, -1)),
    "rows, then columns": (
        MATRIX,
        lambda x: ct.sum(ct.softmax(x), 0),
        lambda x: special.softmax(x, -1).sum(0),
    ),
    "transpose": (MATRIX, lambda x: x.T + 1, lambda x: x.T + 1),
    "join": (MATRIX, lambda x: ct.concat([x, -x], 1), lambda x: np.concat([x, -x], 1)),
    "gather": (MATRIX, lambda x: x[np.arange(2000) % 1031], lambda x: x[np.arange(2000) % 1031]),
    "scatter": (
        MATRIX,
        lambda x: ct.zeros((5, x.shape[1]), x.dtype).at[np.arange(1031) % 5].add(ct.sin(x)),
        lambda x: scattered(np.sin(x)),
    ),
    "product": ([(301, 259), (259, 263)], ct.matmul, np.matmul),
    "deep product": ([(9, 40_001), (40_001, 11)], ct.matmul, np.matmul),
    "matrix and vector": ([*MATRIX, (515,)], ct.matmul, np.matmul),
    "batch of products": ([(67, 33, 35), (67, 35, 37)], ct.matmul, np.matmul),
    "convolution": ([(5, 17, 23, 21), (19, 17, 3, 3)], ct.conv, convolved),
    "sort": (MATRIX, ct.sort, np.sort),
    "cumulative sum": (MATRIX, lambda x: ct.cumsum(x, 1), lambda x: x.cumsum(1)),
    "determinants": ([(301, 13, 13)], ct.linalg.det, np.linalg.det),
    "loop": (MATRIX, recurrent, lambda x: np.tanh(np.tanh(x) + x) + x),
}


@pytest.mark.parametrize(("shapes", "fn", "oracle"), KERNELS.values(), ids=KERNELS)
def test_tasks_give_the_whole_result(rng, shapes, fn, oracle):
    arrays = [rng.normal(size=shape) for shape in shapes]
    inputs = inputs_like(arrays, static=len(shapes[0]) > 2)
    f = ct.function(inputs, fn(*inputs))
    assert "ct_parallel(host" in f.source()
    np.testing.assert_allclose(f(*arrays), oracle(*arrays), rtol=1e-9, atol=1e-9)
