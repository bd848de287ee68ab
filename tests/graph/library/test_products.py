"""Matrix products and einsum."""

import functools

import numpy as np
import pytest
from helpers import assert_close, evaluate
from tables import DTYPES, INTERPRET, Table, check_refusals, modes_for, sample

import croton as ct

# With sizes p, q and r: t is [p, q, r], a is [q, r], b is [r, q], s is [q, q] and v is [r].
PRODUCTS = """
    xp.matmul(a, b)
    a @ v
    v @ b
    v @ v
    t @ b
    b @ t
    t @ v
    t[:, None] @ xp.matrix_transpose(t)
    a[None] @ xp.matrix_transpose(t)
    xp.dot(t, b)
    xp.dot(b, t)
    xp.dot(t, v)
    xp.inner(t, a)
    xp.vecdot(t, v)
    xp.vecdot(t, a, axis=-2)
    xp.tensordot(t, a)
    xp.tensordot(v, a, axes=0)
    xp.tensordot(t, b, axes=((2, 1), (0, -1)))
    xp.outer(a, v)
    xp.kron(a, b)
    xp.kron(v, t)
"""
EINSUMS = """
    xp.einsum("qr->rq", a)
    xp.einsum("pqr->q", t)
    xp.einsum("ba", a)
    xp.einsum("aB", a)
    xp.einsum("qq", s)
    xp.einsum("qq->q", s)
    xp.einsum("qrq,q->r", s[:, None] * b, xp.diagonal(s))
    xp.einsum("pqr, rk -> kpq", t, b)
    xp.einsum("pqr,qr->pq", t, a)
    xp.einsum("pqr,k->kq", t, v)
    xp.einsum("...r,r", t, v)
    xp.einsum("...r,...r->...", t, a)
    xp.einsum("p...,...->...p", t, v)
    xp.einsum("qr,qr->q", a, v[None])
    xp.einsum("qr,qr->r", a, v[None])
    xp.einsum("r,r,r", v, v, v)
    xp.einsum("ij,jk,kl,lm,m->i", a, b, s, a, v)
"""
FIXED_SIZES = """
    xp.dot(a, v[0])
    xp.inner(v[0], v[1])
    xp.kron(v[0], a)
    xp.einsum(",r->r", v[0], v)
    xp.cross(b, s[0])
    xp.cross(t, a, axis=-2)
"""


def table(rows, dtype="float64", sizes=(2, 3, 4)):
    p, q, r = sizes
    shapes = {"t": (p, q, r), "a": (q, r), "b": (r, q), "s": (q, q), "v": (r,)}
    return Table(rows, **{name: sample(shape, dtype, ord(name)) for name, shape in shapes.items()})


@pytest.mark.parametrize("dtype", DTYPES)
def test_values(dtype):
    rows = PRODUCTS + EINSUMS + (FIXED_SIZES if dtype != "bool" else "")
    products = table(rows, dtype)
    if dtype.startswith("float"):
        # Small whole numbers make every order of summation exact.
        products.arrays = [np.round(array / 2) for array in products.arrays]
    products.check_values(modes_for(dtype, ["float32"]))


@pytest.mark.parametrize("sizes", [(2, 3, 5), (0, 2, 3), (2, 0, 3), (2, 3, 0), (1, 1, 1)])
def test_other_sizes(sizes):
    table(PRODUCTS + EINSUMS, sizes=sizes).check_values(INTERPRET, atol=1e-12)


def test_mixed_types_and_infinities():
    rows = """
        i @ u
        f @ i  ==>  f @ i.astype("float32")
        xp.outer(f, f)
        f @ (f * 0)
    """
    f = np.array([np.inf, 0, -1], "float32")
    Table(rows, i=sample(3, "int8"), u=sample(3, "uint8"), f=f).check_values(INTERPRET)


def test_random_einsums(rng):
    sizes = dict(zip("abcde", [2, 3, 1, 2, 4], strict=True))
    for _ in range(200):
        terms = [
            "".join(rng.choice(list(sizes), rng.integers(4))) for _ in range(rng.integers(1, 5))
        ]
        labels = rng.permutation(sorted(set("".join(terms))))
        subscripts = ",".join(terms) + "->" + "".join(labels[: rng.integers(4)])
        arrays = [rng.integers(-3, 4, [sizes[label] for label in term]) for term in terms]
        got = evaluate(functools.partial(ct.einsum, subscripts), *arrays, static=False)
        assert_close(got, np.einsum(subscripts, *arrays), subscripts)


def test_einsum_avoids_huge_intermediates():
    # From left to right this would need 2**40 elements.
    v = ct.vector("v")
    f = ct.function([v], ct.einsum("i,j,i,j", v, v, v, v), mode="interpret")
    assert f(np.ones(2**20)) == 2.0**40


def test_derivatives():
    table(PRODUCTS + EINSUMS + FIXED_SIZES, sizes=(2, 3, 2)).check_derivatives()


def test_batches():
    table(PRODUCTS + EINSUMS + FIXED_SIZES).check_batches(atol=1e-12)


def test_refusals():
    rows = """
        a @ a  ==>  ShapeError matmul: float64[2, 3] by float64[2, 3]
        a @ a[:1]  ==>  ShapeError matmul: float64[2, 3] by float64[1, 3]
        xp.matmul(a, 2)  ==>  ShapeError matmul: scalar
        xp.stack([a, a, a]) @ a[..., None]  ==>  ShapeError matmul: [3, 2, 3] by float64[2, 3, 1]
        xp.vecdot(a, a[:, :1])  ==>  ShapeError vecdot: float64[2, 1]
        xp.tensordot(a, a, axes=3)  ==>  ShapeError tensordot: 3 axes
        xp.tensordot(a, a, axes=((0,), (0, 1)))  ==>  ShapeError tensordot: 1 axes with 2
        xp.cross(a, a, axis=0)  ==>  ShapeError cross: size 3
        xp.einsum("ij,jk", a)  ==>  Error einsum: 2 operands
        xp.einsum("i", a)  ==>  ShapeError einsum: 'i' does not fit the axes of float64[2, 3]
        xp.einsum("ii", a)  ==>  ShapeError einsum: diagonal of float64[2, 3]
        xp.einsum("i{", a)  ==>  Error einsum: 'i{'
        xp.einsum("ij->k", a)  ==>  Error einsum: 'k'
        xp.einsum("ij->ii", a)  ==>  Error einsum: more than once
        xp.einsum("...j->j", a)  ==>  ShapeError einsum: needs '...'
    """
    check_refusals(rows, a=sample((2, 3)))


def test_inner_sizes_that_turn_out_to_differ():
    check_refusals(
        "a @ a  ==>  ShapeError matmul: cannot multiply", at_run_time=True, a=sample((2, 3))
    )
