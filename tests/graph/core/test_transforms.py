"""Derivatives, vmap, replace and functions called on tensors, against closed forms."""

import numpy as np
import pytest
from helpers import check, check_vmap

import croton as ct

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(("rows", "columns"), [(2, 5), (5, 2), (40, 30), (0, 3)])
def test_jacobians_and_hessians_match_closed_forms(rows, columns):
    a, x, v, u = (RNG.normal(size=s) for s in [(rows, columns), columns, columns, rows])
    jacobian = np.cos(a @ x)[:, None] * a

    def derivatives(a, x, v, u):
        y = ct.sin(a @ x)
        return [
            ct.jacobian(y, x),
            ct.hessian(ct.sum(y), x),
            ct.jvp(y, x, v),
            ct.vjp(y, x, u),
            ct.jacobian(y, a),
        ]

    by_a = np.eye(rows)[:, :, None] * np.cos(a @ x)[:, None, None] * x
    wanted = [jacobian, -a.T @ (np.sin(a @ x)[:, None] * a), jacobian @ v, u @ jacobian, by_a]
    check(derivatives, [a, x, v, u], wanted, atol=1e-11)


def test_the_jacobian_of_stacked_scalars_matches_a_closed_form():
    def derivatives(s):
        y = ct.stack([s[0] * s[1], ct.sin(s[2]), s[0] + 2 * s[5], s[3] / s[4], s[1], 0 * s[1] + 1])
        return ct.jacobian(s + 0.5 * y, s)

    s = RNG.normal(size=6)
    slopes = np.zeros((6, 6))
    slopes[[0, 0, 1, 2, 2, 3, 3, 4], [0, 1, 2, 0, 5, 3, 4, 1]] = (
        s[1],
        s[0],
        np.cos(s[2]),
        1,
        2,
        1 / s[4],
        -s[3] / s[4] ** 2,
        1,
    )
    check(derivatives, [s], np.eye(6) + 0.5 * slopes)


def test_the_variable_may_be_an_intermediate_value():
    def gradients(x):
        p = ct.sigmoid(x)
        return ct.grad(ct.sum(ct.log(p)), [p, x])

    check(gradients, [np.zeros(2)], [[2, 2], [0.5, 0.5]])


def test_a_disconnected_variable_is_an_error_unless_allowed():
    x, y = ct.vector("x"), ct.vector("y")
    with pytest.raises(ct.Error, match=r"test_transforms.py:\d+: grad: .* does not depend on 'y'"):
        ct.grad(ct.sum(x), y)
    with pytest.raises(ct.ShapeError, match="must be a scalar"):
        ct.grad(x, x)
    with pytest.raises(ct.DTypeError, match="need floats"):
        ct.grad(ct.sum(x), ct.vector("i", dtype="int64"))
    check(
        lambda a, b: ct.grad(ct.sum(a), b, disconnected="zero"), [np.ones(2), np.ones(3)], [0, 0, 0]
    )
    check(
        lambda a: ct.grad(ct.sum(a * ct.stop_gradient(a) + ct.floor(a)), a),
        [np.array([1.5, 2.5])],
        [1.5, 2.5],
    )


def test_a_custom_gradient_holds_at_every_order_and_under_vmap():
    def derivatives(x, scale):
        # The rule is deliberately not the true derivative: y' = 2 y.
        y = ct.custom_gradient(lambda t: scale * ct.exp(t), lambda _, out, g: 2 * out * g)(x)
        first = ct.grad(ct.sum(y), x)
        return [first, ct.grad(ct.sum(first), x), ct.jvp(y, x, 1.0), ct.grad(ct.sum(y), scale)]

    x = np.array([0.0, 1.0])
    check(
        derivatives,
        [x, np.array(3.0)],
        [6 * np.exp(x), 12 * np.exp(x), 6 * np.exp(x), np.exp(x).sum()],
    )
    check_vmap(derivatives, [RNG.normal(size=(4, 2)), RNG.normal(size=4)])
    doubled = ct.custom_gradient(lambda t: t, lambda _, __, g: 2 * g)
    check(lambda t: ct.grad(ct.sum(ct.vmap(doubled)(t)), t), [x], [2, 2])


def test_verify_grad_catches_a_wrong_rule():
    ct.verify_grad(lambda a, b: ct.tanh(a @ b), [RNG.normal(size=(2, 3)), RNG.normal(size=3)])
    wrong = ct.custom_gradient(ct.sin, lambda x, _, g: g * ct.sin(x))
    with pytest.raises(ct.Error, match="finite differences give"):
        ct.verify_grad(wrong, [np.array([0.3, 1.0])])


def test_vmap_nests_and_moves_axes():
    a, b = RNG.normal(size=(3, 4)), RNG.normal(size=(4, 5))
    dot = ct.vmap(ct.vmap(lambda p, q: ct.sum(p * q), in_axes=(None, 1)), in_axes=(0, None))
    check(dot, [a, b], a @ b)
    check(
        ct.vmap(lambda p, _: p, in_axes=(None, 0), out_axes=1), [a[0], b], np.tile(a[0][:, None], 4)
    )


def test_replace_and_givens_rebuild_the_graph():
    x, z = ct.tensor("x", shape=("n",)), ct.tensor("z", shape=("m",))
    hidden = ct.exp(x)
    y = ct.mean(hidden * x)
    assert ct.function([x], ct.replace(y, {hidden: x}))([1.0, 3.0]) == 5
    assert ct.function([z], y, givens={x: 0 * z[1:]})([1.0, 2.0, 3.0]) == 0
    with pytest.raises(ct.ShapeError, match="replacement of 'x'"):
        ct.replace(y, {x: ct.matrix("m")})


def test_a_function_called_on_tensors_binds_its_sizes_afresh():
    x = ct.tensor("x", shape=("n",))
    count = ct.shared(np.array(0))
    positive_mean = ct.function([x], ct.mean(x[x > 0]) * x.shape[0], updates={count: count + 1})
    a, b = ct.tensor("a", shape=("m",)), ct.tensor("b", shape=("n",))
    total = positive_mean(a) + positive_mean(b)
    value, slope = ct.function([a, b], [total, ct.grad(total, a)])([1.0, -1.0, 3.0], [-5.0, 4.0])
    assert value == 2 * 3 + 4 * 2
    np.testing.assert_array_equal(slope, [1.5, 0, 1.5])
    assert count.get_value() == 2


@pytest.mark.parametrize(
    "make", [lambda x: 2 * x, lambda x: ct.log(1 + ct.exp(x)), lambda x: 2 * ct.debug_print(x)]
)
def test_a_derivative_depends_on_the_users_own_intermediate_values(make, mode):
    x, z = ct.scalar("x"), ct.scalar("z")
    h = make(x)
    cost = h**3
    slope = ct.grad(cost, x)
    outputs = [h, ct.grad(h, x), ct.hessian(cost, h), ct.grad(cost + slope, h)]
    outputs += ct.replace([slope, ct.grad(cost, h), ct.jvp(cost, x, 1.0)], {h: z})
    value, inner, *found = ct.function([x, z], outputs, mode=mode)(1.0, 10.0)
    expected = [6 * value, 3 * value**2 + 6 * value * inner, 300 * inner, 300, 300 * inner]
    np.testing.assert_allclose(found, expected)


def test_a_further_variable_leaves_the_other_derivatives_alone(capfd):
    x, v = ct.scalar("x"), ct.vector("v")
    h = ct.exp(x)
    last, ys = ct.scan(lambda c, a: (ct.tanh(ct.debug_print(c) * h + a), ct.exp(c)), 0.5, v)
    cost = last**2 + ct.sum(ys**3) + h**3

    def uses_of_slope(*further):
        slope = ct.grad(cost, [x, *further])[0]
        ct.function([x, v], [cost, slope], mode="interpret")(0.3, [1.0, 2.0])
        assert capfd.readouterr().err.count("\n") == 2
        uses = [ct.grad(slope, ys), ct.replace(slope, {ys: v}), ct.replace(slope, {h: v[0]})]
        values = ct.function([x, v], uses, mode="interpret")(0.3, [1.0, 2.0])
        capfd.readouterr()
        return np.hstack(values)

    for further in (h, last, ys):
        np.testing.assert_allclose(uses_of_slope(further), uses_of_slope())


def test_a_tensor_inside_a_checkpoint_has_its_gradient_and_can_be_replaced():
    x, z, inside = ct.vector("x"), ct.vector("z"), []

    def cube_of_twice(v):
        inside.append(2 * v)
        return inside[-1] ** 3

    y = ct.sum(ct.checkpoint(cube_of_twice)(x))
    assert ct.function([x], ct.grad(y, [inside[0], x]))([1.0]) == [12, 24]
    assert ct.function([x, z], ct.grad(ct.replace(y, {inside[0]: x * z}), x))([1.0], [3.0]) == 81
    with pytest.raises(ct.Error, match=r"test_transforms\.py:\d+ cannot be replaced after"):
        ct.replace(ct.grad(y, x), {inside[0]: z})


@pytest.mark.parametrize(
    ("inner", "outer"),
    [
        (ct.softmax, ct.log),
        (lambda x: 1 / (1 + ct.exp(-x)), lambda p: ct.log(1 - p)),
        (ct.exp, lambda e: e / ct.sum(e)),
        (lambda x: ct.log(ct.exp(x)), ct.sin),
        (ct.exp, lambda e: ct.scan(lambda c, _: (c + ct.log1p(e), None), e, length=2)[0]),
    ],
)
def test_a_tensor_that_a_rule_swallowed_cannot_be_replaced_in_a_derivative(inner, outer):
    x, q = ct.tensor("x", (2,)), ct.tensor("q", (2,))
    p = inner(x)
    cost = outer(p)[0]
    for derivative in (ct.grad(cost, x), ct.jvp(cost, x, q)):
        with pytest.raises(ct.Error, match="replace it first"):
            ct.function([x, q], derivative, givens={p: q})
    given = [0.25, 0.5]
    for_p = ct.function([q], ct.grad(cost, p), givens={p: q, x: q})(given)
    np.testing.assert_allclose(for_p, ct.function([q], ct.grad(outer(q)[0], q))(given))
