"""Complex numbers against NumPy, and their gradients against PyTorch."""

import copy
import io
import pickle

import numpy as np
import pytest
from emitted import build_and_run
from function_cases import KINDS
from function_operands import operand
from helpers import check, check_vmap, evaluate

import croton as ct

FUNCTIONS = """abs negative sign sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh
    asin acos atan asinh acosh atanh square reciprocal real imag conj angle""".split()  # noqa: SIM905


def normal(rng, *shape, dtype="complex128"):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(dtype)


def all_functions(xp, z):
    return {name: getattr(xp, name)(z) for name in FUNCTIONS}


@pytest.mark.parametrize(("dtype", "rtol"), [("complex64", 1e-5), ("complex128", 2e-14)])
def test_functions_at_all_magnitudes(dtype, rtol, rng):
    z = normal(rng, 5, 40) * np.array([1e-12, 1e-3, 0.5, 1, 8])[:, None]
    expected = all_functions(np, z.astype(dtype).astype("complex128"))
    # NumPy's loses the digits of a small argument.
    expected["log1p"][:2] = sum(
        -((-z[:2].astype(dtype).astype(complex)) ** k) / k for k in range(1, 9)
    )
    narrow = {
        k: v.astype(dtype if v.dtype.kind == "c" else np.finfo(dtype).dtype)
        for k, v in expected.items()
    }
    check(lambda x: all_functions(ct, x), [z.astype(dtype)], narrow, rtol=rtol, static=[False])


def test_the_signs_of_zeros_choose_the_side_of_a_cut(mode):
    z = np.array(
        [complex(a, b) for x in (-2, 2, 0.5) for y in (0.0, -0.0) for a, b in [(x, y), (y, x)]]
    )
    got = evaluate(lambda x: all_functions(ct, x), z, mode=mode)
    for name, wanted in all_functions(np, z).items():
        np.testing.assert_allclose(got[name], wanted, 1e-14, 1e-15, err_msg=name)


def test_arithmetic_keeps_its_range(mode):
    z = np.array([1e300 + 1e300j, 1e-300 - 2e-300j, 3 + 4j])
    got = evaluate(lambda x: [x / (x * 2), abs(x), ct.sqrt(x), ct.log(x), x / np.inf], z, mode=mode)
    for result, wanted in zip(got, [0.5, abs(z), np.sqrt(z), np.log(z), 0], strict=True):
        np.testing.assert_allclose(result, wanted, 1e-15)


def test_operators_and_promotion(rng):
    def fn(z, w, x):
        return [
            z * w,
            z / w,
            z**w,
            z**3,
            z**-2,
            z**0,
            2**z,
            x * z,
            x / z,
            1j * x,
            z - 1,
            z == z,
            z != x,
        ]

    arrays = [normal(rng, 3, 1), normal(rng, 4, dtype="complex64"), rng.normal(size=4).astype("f")]
    check(fn, arrays, fn(*arrays), rtol=1e-6)
    assert evaluate(lambda z: z ** ct.constant([0, 2.5]), np.zeros(2, complex)).tolist() == [1, 0]
    assert ct.result_type(ct.complex64, ct.float64) == ct.complex128
    assert ct.can_cast(ct.float32, ct.complex64) and not ct.can_cast(ct.complex64, ct.float64)
    assert ct.finfo(ct.complex64).dtype == ct.float32


def test_every_function_gives_numpys_result_or_refuses():
    """None may quietly treat a complex number as a real one."""
    compared = []
    for case in (
        case for kind, cases in KINDS.items() if kind not in ("networks", "draws") for case in cases
    ):
        arrays = [operand(name, i, 12, "float64") for i, name in enumerate(case.operands)]
        arrays = [x + 0.3j * np.flip(x) if x.dtype.kind == "f" else x for x in arrays]
        if not any(x.dtype.kind == "c" for x in arrays):
            continue
        try:
            got = evaluate(lambda *x, case=case: _listed(case.in_croton(*x)), *arrays)
        except ct.DTypeError:
            continue
        try:
            wanted = _listed(case.in_peer(*arrays))
        except TypeError:
            continue
        for result, expected in zip(got, wanted, strict=True):
            np.testing.assert_allclose(result, expected, 1e-8, 1e-9, err_msg=case.title)
        compared.append(case.name())
    assert {"var", "vecdot", "cov", "cumprod", "einsum", "linalg.inv", "round", "pad"} <= {
        *compared
    }


def _listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def test_gradients_follow_pytorch(rng):
    import torch

    def costs(xp, z, w):
        values = all_functions(xp, z) | {"quotient": w / z, "power": z**w, "product": z @ w}
        values |= {"solve": xp.linalg.solve(z, w), "prod": z.prod(0), "running": z.cumsum(1).T[1:]}
        del values["sign"]
        return {name: (xp.real(y * (1 + 2j)) ** 2).sum() for name, y in values.items()}

    arrays = [normal(rng, 3, 3), normal(rng, 3, 3)]
    arrays[0][0] = [2j / 3, 0.5, 0.25 + 1j]
    got = evaluate(lambda z, w: {k: ct.grad(y, z) for k, y in costs(ct, z, w).items()}, *arrays)
    z, w = (torch.tensor(x, requires_grad=True) for x in arrays)
    like_ours = type(
        "xp", (), {name: getattr(torch, name, None) for name in [*FUNCTIONS, "linalg"]}
    )
    like_ours.sign = torch.sgn
    for name, cost in costs(like_ours, z, w).items():
        wanted = torch.autograd.grad(cost, z)[0].resolve_conj().numpy()
        np.testing.assert_allclose(got[name], wanted, 1e-10, 1e-12, err_msg=name)


def test_derivatives_for_a_computed_value_and_forward(rng):
    def fn(z, v, x):
        w = 2 * z
        return [
            ct.grad(ct.sum(abs(w) ** 2 + z.real), w),
            ct.jvp(ct.exp(z), z, v),
            ct.vjp(ct.exp(z), z, v),
            ct.jacobian(ct.exp(1j * x), x),
        ]

    z, v, x = normal(rng, 3), normal(rng, 3), rng.normal(size=3)
    check(
        fn,
        [z, v, x],
        [4 * z, np.exp(z) * v, np.exp(z).conj() * v, np.diag(1j * np.exp(1j * x))],
        rtol=1e-13,
        atol=1e-15,
    )
    ct.verify_grad(lambda z: [ct.tanh(z) * z.conj()], [z])


def test_loops_branches_and_transforms(rng, mode):
    def fn(z, w):
        last, rows = ct.scan(lambda c, x: (c * x + w[0], abs(c) * x), 1, z)
        grown = ct.while_loop(
            lambda c: c.shape[0] < 4, lambda c: ct.concat([c, c[-1:] * w[0]]), z[:1]
        )
        chosen = ct.cond(z[0].real > 0, lambda: w, lambda: w.real)
        doubled = ct.custom_gradient(lambda x: x * 1j, lambda x, y, g: 2 * g)(z)
        again = ct.checkpoint(ct.sin)(z)
        slopes = [ct.grad(y.real.sum(), z) for y in (doubled, again)]
        return [
            last,
            rows,
            grown,
            chosen,
            *slopes,
            ct.grad(last.imag, w),
            ct.replace(again, {z: w}),
        ]

    z, w = -abs(normal(rng, 2)) + 1j, normal(rng, 2)
    first = z[0] + w[0]
    expected = [first * z[1] + w[0], [z[0], abs(first) * z[1]], z[0] * w[0] ** np.arange(4), w.real]
    expected += [[2, 2], np.cos(z).conj(), [1j * np.conj(z[1] + 1), 0], np.sin(w)]
    for got, wanted in zip(evaluate(fn, z, w, mode=mode), expected, strict=True):
        np.testing.assert_allclose(got, wanted, 1e-13)
    check_vmap(lambda a, b: [a @ b, abs(a)], [normal(rng, 3, 2), w], in_axes=(0, None), rtol=1e-13)


def test_functions_are_saved_called_and_emitted(rng, mode, tmp_path):
    z, weight = ct.vector("z", "complex64"), ct.shared(np.complex64(1 + 2j), "weight")
    f = ct.function([z], [z[z.real > 0] * weight, abs(z)], {weight: weight * 1j}, mode=mode)
    values = np.complex64([1 + 1j, -2, 3j + 1])
    f.save(stored := io.BytesIO())
    loaded = ct.load(io.BytesIO(stored.getvalue()), mode=mode)
    unpickled, its_weight = pickle.loads(pickle.dumps((f, weight)))
    for each in copy.deepcopy(f), loaded, unpickled, f:
        assert each.inputs[0].dtype == each.outputs[0].dtype == ct.complex64
        np.testing.assert_allclose(each(z=values)[0], values[::2] * (1 + 2j), 1e-6)
        assert each(np.float32([2]))[0].tolist() == [2 * (1j - 2)]
    assert weight.get_value() == its_weight.get_value() == -1 - 2j
    weight.set_value(2)
    assert evaluate(lambda x: f(x * 1j)[0], values[:1].conj()).tolist() == [2 + 2j]
    g = ct.function([z], ct.exp(z), mode=mode)
    assert (
        g(values, out=(out := np.zeros(3, "complex64"))) is out
        and abs(out - np.exp(values)).max() < 1e-6
    )
    g.emit(tmp_path, self_test=[values])
    build_and_run(tmp_path, "-DMODEL_SELF_TEST", "model.c")


def test_what_has_no_meaning_is_refused():
    z = ct.vector("z", "complex64")
    for wrong in (
        ct.floor,
        ct.max,
        ct.sort,
        ct.softmax,
        ct.erf,
        lambda x: x < 1,
        lambda x: x.astype("float32"),
    ):
        with pytest.raises(ct.DTypeError, match="does not take complex numbers"):
            wrong(z)
    with pytest.raises(ct.DTypeError, match="the cost must be real"):
        ct.grad(z.sum(), z)
    with pytest.raises(ct.DTypeError, match="'z' is complex64, but got complex128"):
        ct.function([z], z)(np.zeros(2, complex))
    with pytest.raises(ct.DTypeError, match="is float64, but got complex128"):
        ct.function([x := ct.vector("x")], x)(np.zeros(2, complex))
