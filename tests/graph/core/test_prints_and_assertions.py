"""debug_print and assert_that, interpreted, compiled and emitted."""

import io

import numpy as np
import pytest
from emitted import run_statements
from numpy.testing import assert_allclose, assert_array_equal

import croton as ct


@pytest.fixture
def printed(capfd):
    return lambda: capfd.readouterr().err.splitlines()


@pytest.fixture(params=["interpret", "compile", "check"])
def mode(request):
    return request.param


@pytest.mark.parametrize(
    ("values", "line"),
    [
        (np.array([[1.5, np.nan], [-np.inf, 1e-9]]), "float64[2, 2] = 1.5, nan, -inf, 1e-09"),
        (np.float16(0.5), "float16[] = 0.5"),
        (np.array([True, False]), "bool[2] = true, false"),
        (np.array([2**64 - 1], "uint64"), "uint64[1] = 18446744073709551615"),
        (np.zeros((0, 3), "int8"), "int8[0, 3]"),
        (np.arange(101), f"int64[101] = {', '.join(map(str, range(100)))}, ..."),
    ],
)
def test_a_print_shows_the_type_and_the_first_values(values, line, mode, printed):
    x = ct.tensor("x", (None,) * values.ndim, values.dtype)
    assert_array_equal(ct.function([x], ct.debug_print(x, "x"), mode=mode)(values), values)
    assert printed() == [f"x: {line}"]


def test_labels_are_the_live_graphs_although_the_code_is_cached(printed):
    x = ct.scalar("x")
    for label in ("first", 'a "%s" {} \\ \n*/', ""):
        ct.function([x], ct.debug_print(x, label) + 1)(2.0)
    first, second, third = printed()
    assert (first, second) == ("first: float64[] = 2", 'a "%s" {} \\ \\x0a*/: float64[] = 2')
    assert third.startswith("test_prints_and_assertions.py:")


def test_equal_prints_both_run_and_keep_a_number_weak(mode, printed):
    x = ct.scalar("x", "float32")
    y = ct.debug_print(x, "x") + ct.debug_print(x, "x") * ct.debug_print(0.5, "half")
    assert ct.function([x], y, mode=mode)(2.0).dtype == np.float32
    assert printed() == ["x: float32[] = 2"] * 2 + ["half: float64[] = 0.5"]


def test_prints_come_in_the_order_of_writing(mode, printed):
    x = ct.scalar("x")
    a, b, c = (ct.debug_print(x, label) for label in "abc")

    def step(carry, _):
        first, second = ct.debug_print(carry, "d"), ct.debug_print(carry, "e")
        return second * first, None

    f = ct.function([x], [ct.scan(step, x, length=1)[0], c, b * a], mode=mode)
    file = io.BytesIO()
    f.save(file)
    for g in (
        f,
        ct.load(io.BytesIO(file.getvalue()), mode=mode),
        ct.function([x], f(x), mode=mode),
    ):
        g(1.0)
        assert [line[0] for line in printed()] == list("abcde")


def by_scan(x):
    return ct.scan(lambda c, _: (ct.debug_print(c, "c") * x, None), x, length=3)[0]


def by_while(x):
    return ct.while_loop(lambda c: c < 10, lambda c: ct.debug_print(c, "c") * x, x)


def by_rows(x):
    rows = ct.stack([x, x**2, x**3])
    return ct.scan(lambda c, row: (c, ct.debug_print(row, "c")), x, rows)[1][-1] * x


def by_branches(x):
    def step(c, _):
        taken, other = (lambda: ct.debug_print(c, "c") * x), (lambda: ct.debug_print(c, "no"))
        return ct.cond(c > 0, taken, other), None

    return ct.scan(step, x, length=3)[0]


def by_checkpoint(x):
    return ct.checkpoint(by_scan)(x)


@pytest.mark.parametrize("power", [by_scan, by_while, by_rows, by_branches, by_checkpoint])
def test_a_loop_prints_once_per_step_whatever_is_derived_from_it(power, mode, printed):
    x = ct.scalar("x")
    y = power(x)
    slope = ct.grad(y, x)
    for outputs, expected in [([y], [16]), ([slope], [32]), ([y, ct.grad(slope, x)], [16, 48])]:
        assert_allclose(ct.function([x], outputs, mode=mode)(2.0), expected)
        assert printed() == [f"c: float64[] = {c}" for c in (2, 4, 8)]


def test_a_print_takes_a_batch_and_a_size_that_depends_on_data(mode, printed):
    x = ct.matrix("x")
    doubled = ct.vmap(lambda row: ct.debug_print(2 * row, "rows"))(x)
    f = ct.function([x], ct.sum(ct.debug_print(doubled[doubled > 2], "large")), mode=mode)
    assert f([[1.0, 2.0], [3.0, 0.0]]) == 10
    assert printed() == ["rows: float64[2, 2] = 2, 4, 6, 0", "large: float64[2] = 4, 6"]


def test_a_custom_gradient_can_print_a_cotangent(mode, printed):
    spy = ct.custom_gradient(lambda x: x, lambda x, y, g: ct.debug_print(g, "g"))
    x = ct.scalar("x")
    y = ct.scan(lambda c, _: (3 * spy(c), None), x, length=2)[0]
    assert ct.function([x], ct.grad(y, x), mode=mode)(1.0) == 9
    assert printed() == ["g: float64[] = 3", "g: float64[] = 9"]


def guarded():
    x, calls = ct.vector("x"), ct.shared(0)
    root = ct.sqrt(ct.assert_that(ct.debug_print(x, 'x "*/ %d'), x >= 0, "x is negative"))
    return x, calls, root


@pytest.mark.parametrize("derive", [lambda y, x: y, lambda y, x: ct.grad(ct.sum(y), x)])
def test_a_failed_assertion_names_its_line_and_changes_nothing(derive, mode, printed):
    x, calls, root = guarded()
    f = ct.function([x], derive(root, x), updates={calls: calls + 1}, mode=mode)
    f([1.0, 4.0])
    f([])
    with pytest.raises(ct.Error, match=r"_assertions.py:\d+: assert_that: x is negative"):
        f([1.0, -4.0])
    assert calls.get_value() == 2
    assert [line.split("float64")[1] for line in printed()] == ["[2] = 1, 4", "[0]", "[2] = 1, -4"]


@pytest.mark.parametrize("derive", [lambda y, x: y, ct.grad])
def test_assertions_hold_in_every_step_but_not_in_an_untaken_branch(derive, mode):
    x = ct.scalar("x")

    def step(c):
        return ct.cond(x > 0, lambda: ct.assert_that(c, c < 5, "too far") + x, lambda: c + 9)

    for y in (
        ct.scan(lambda c, _: (step(c), None), x, length=3)[0],
        ct.while_loop(lambda c: c < 99, step, x, max_steps=3),
    ):
        f = ct.function([x], derive(y, x), mode=mode)
        f(1.0)
        f(-1.0)
        with pytest.raises(ct.Error, match="too far"):
            f(2.0)


def test_both_survive_saving(printed):
    x, _, root = guarded()
    file = io.BytesIO()
    ct.function([x], root).save(file)
    with pytest.raises(ct.Error, match="x is negative"):
        ct.load(io.BytesIO(file.getvalue()))([-1.0])
    assert printed() == ['x "*/ %d: float64[1] = -1']


@pytest.mark.parametrize("compiler", ["sanitized", "clang++"])
def test_emitted_c_prints_the_same_lines(compiler, tmp_path, printed):
    x, _, root = guarded()
    flags = ct.debug_print(root > 1, "flags")
    f = ct.function([x], ct.debug_print(ct.sum(flags), "count"))
    f([0.25, 4.0])
    f.emit(tmp_path)
    statements = """
      const double good[] = {0.25, 4}, bad[] = {-1};
      int64_t count;
      void *workspace = malloc(model_workspace_bytes(2));
      assert(model(good, &count, 2, workspace) == 0 && count == 1);
      assert(model(bad, &count, 1, workspace) == 3);
      free(workspace);"""
    lines = run_statements(tmp_path, statements, compiler=compiler).splitlines()
    assert lines == [*printed(), 'x "*/ %d: float64[1] = -1']
