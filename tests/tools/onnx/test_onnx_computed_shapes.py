"""Models whose shapes come from data, or depend on sizes that only a call knows."""

import numpy as np
import onnx
import pytest
from onnx_helpers import assert_agree, parse, run_in_onnxruntime

import croton as ct

X = np.linspace(-1, 2, 24, dtype="float32").reshape(4, 6)
NUMBERS = "<int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1}>"


def ints(*values):
    return np.array(values, "int64")


def floats(*values):
    return np.array(values, "float32")


def agree(text, *calls, mode, opset=20):
    model = parse(text, opset)
    function = ct.onnx.load(model, mode=mode)
    for arguments in calls:
        assert_agree(function(*arguments), run_in_onnxruntime(model, arguments))
    return function


def on_matrix(node, length, dtype="int64", outputs="float[] y"):
    return f"g (float[n, m] x, {dtype}[{length}] v) => ({outputs}) {NUMBERS} {{ {node} }}"


PADS = [(1, 2, 0, 3), (0, 0, 0, 0), (-1, 2, 1, -2), (2, -3, -1, 1)]
WIDE_PADS = [(30, 1, 2, 40), (0, 0, 0, 0), (1, 7, 9, 0)]
ONE_NODE = {
    "reshape": (
        "y = Reshape(x, v)",
        [(2, 3, 4), (0, 2, -1), (-1, 0, 1), (24, 1, 1), (0, 0, -1)],
    ),
    "reshape, one size": (
        "k = Constant <value_ints = [2]> () s = Concat <axis = 0> (v, k) y = Reshape(x, s)",
        [(12,), (-1,)],
    ),
    "reshape, the rest": (
        "k = Constant <value_ints = [-1]> () s = Concat <axis = 0> (v, k) y = Reshape(x, s)",
        [(12,), (0,), (1,)],
    ),
    "expand": ("y = Expand(x, v)", [(2, 4, 6), (20, 1, 1), (0, 4, 1)]),
    "constant": ("y = ConstantOfShape <value = float[1] {2}> (v)", [(2, 3), (0, 50), (40, 1)]),
    "tile": ("y = Tile(x, v)", [(2, 3), (1, 1), (0, 2), (20, 1)]),
    "pad": ("y = Pad(x, v)", [*PADS, *WIDE_PADS, (-4, 0, 2, 0)]),
    "pad, edge": ('y = Pad <mode = "edge"> (x, v)', PADS + WIDE_PADS),
    "pad, reflect": ('y = Pad <mode = "reflect"> (x, v)', PADS),
    "pad, wrap": ('y = Pad <mode = "wrap"> (x, v)', PADS[:2]),
    "split": ("y, z = Split <axis = 1> (x, v)", [(2, 4), (6, 0), (0, 6)]),
    "top_k": ("y, z = TopK(x, v)", [(2,), (6,), (1,)]),
    "slice": (
        "a, b, c = Split <num_outputs = 3> (v) y = Slice(x, a, b, second, c)",
        [(1, 5, 2), (-1, -99, -2), (4, 1, 1), (-(2**63), 2**63 - 1, 1), (5, 0, -(2**40))],
    ),
    "slice, a prefix": ("y = Slice(x, first, v, second)", [(2,), (-1,), (0,), (99,), (-99,)]),
    "range": (
        "a, b, c = Split <num_outputs = 3> (v) r = Range(a, b, c) y = Cast <to = 1> (r)",
        [(1, 50, 2), (9, -3, -4), (4, 1, 1)],
    ),
    "one_hot": (
        "k = Constant <value_floats = [0.0, 3.0]> () y = OneHot(second, v, k)",
        [(2,), (40,), (1,)],
    ),
    "resize": ('y = Resize <mode = "linear"> (x, , , v)', [(8, 9), (4, 6), (2, 40)]),
    "resize, in proportion": (
        'y = Resize <keep_aspect_ratio_policy = "not_larger"> (x, , , v)',
        [(8, 30), (9, 3)],
    ),
    "resize, antialiased": (
        'y = Resize <mode = "linear", antialias = 1> (x, , , v)',
        [(2, 2), (3, 9), (1, 1)],
    ),
    "centre": ("y = CenterCropPad(x, v)", [(2, 9), (7, 3)]),
    "dft": (
        "k = Constant <value_ints = [2]> () u = Unsqueeze(x, k) l = Squeeze(v) y = DFT(u, l, one)",
        [(4,), (6,), (21,)],
    ),
}


@pytest.mark.parametrize("name", ONE_NODE)
def test_an_operand_comes_from_data(name, mode):
    node, operands = ONE_NODE[name]
    second = {"split": ", float[] z", "top_k": ", int64[] z"}.get(name, "")
    text = on_matrix(node, len(operands[0]), outputs="float[] y" + second)
    agree(text, *([X, ints(*operand)] for operand in operands), mode=mode)


def test_floats_decide_sizes(mode):
    scales = [floats(2, 1.5), floats(1, 1), floats(0.6, 7)]
    agree(on_matrix("y = Resize(x, , v)", 2, "float"), *([X, v] for v in scales), mode=mode)
    ranges = [floats(0, 5, 0.25), floats(3, -1, -1.5), floats(2, 1, 1)]
    node = "a, b, c = Split <num_outputs = 3> (v) y = Range(a, b, c)"
    agree(on_matrix(node, 3, "float"), *([X, v] for v in ranges), mode=mode)
    thirds = "g (float[n, m] x) => (float[] y) <float[2] v = {1, 0.3333334}> { y = Resize(x, , v) }"
    agree(thirds, [X], [X[:, :4]], [np.tile(X, 9)], mode=mode)


@pytest.mark.parametrize(
    ("name", "operand", "message"),
    [
        ("reshape", (5, 2, 2), "numbers of elements differ"),
        ("reshape", (-1, -1, 2), "cannot be negative"),
        ("reshape", (2**40, 2**40, 1), "does not fit the number of elements"),
        ("reshape, one size", (11,), "does not fit the number of elements"),
        ("expand", (1, 3, 6), "cannot (expand|broadcast)"),
        ("constant", (-2, 3), "cannot be negative, but is -2"),
        ("tile", (2**62, 2), "no memory"),
        ("pad", (-3, 0, -2, 0), "cut off more|cannot be negative"),
        ("pad", (2**63 - 1, 0, -(2**63), 0), "cut off more"),
        ("pad, edge", (-4, 0, 1, 0), "empty axis"),
        ("split", (2, 3), "must fill the axis"),
        ("split", (7, -1), "more than its limit, m|cannot be negative"),
        ("top_k", (2**40,), "more than its limit, m"),
        ("slice", (0, 3, 0), "must not be 0"),
        ("range", (0, 3, 0), "must not be 0"),
    ],
)
def test_a_bad_operand_is_named(name, operand, message, mode):
    second = {"split": ", float[] z", "top_k": ", int64[] z"}.get(name, "")
    model = parse(on_matrix(ONE_NODE[name][0], len(operand), outputs="float[] y" + second))
    with pytest.raises(ct.Error, match=message):
        ct.onnx.load(model, mode=mode)(X, ints(*operand))


def test_a_value_is_measured_once(mode):
    text = f"""g (float[n, m] x, int64[n] lengths) => (float[] a, int64[] b, int64[] c, int64[] d)
      {NUMBERS} {{
      longest = ReduceMax(lengths)
      rows = Shape <end = 1> (x)
      shape = Concat <axis = 0> (rows, longest)
      a = ConstantOfShape(shape)
      count = Gather(shape, one)
      more = Add(count, one)
      b = Range(zero, more, one)
      c = NonZero(lengths)
      d = NonZero(lengths)
    }}"""
    a, b, c, d = agree(text, [X, ints(2, 0, 30, 1)], [X[:1], ints(0)], mode=mode).outputs
    assert str(a.shape[0]) == "n"
    assert str(b.shape[0] - a.shape[1]) == "1"
    assert str(c.shape[1] - d.shape[1]) == "0"


def test_a_size_in_a_branch_is_measured_only_there(mode):
    text = f"""g (int64[1] v) => (float[] y, float[] z) {NUMBERS} {{
      valid = Greater(v, first)
      y = If(valid) <then_branch = a () => (float[] p) {{ p = ConstantOfShape(v) }},
                     else_branch = b () => (float[] q) {{ q = ConstantOfShape(second) }}>
      z = If(valid) <then_branch = c () => (float[] r) {{ r = ConstantOfShape(v) }},
                     else_branch = d () => (float[] s) {{ s = ConstantOfShape(first) }}>
    }}"""
    agree(text, [ints(30)], [ints(-2)], mode=mode)


def test_sizes_that_turn_out_to_be_1_broadcast(mode):
    text = """g (float[n, m] a, float[k, l] b, float[j] c, float[4, 1] d)
      => (float[] sum, float[] chosen, float[] fixed, float[] product) {
      sum = Sum(a, b, c)
      less = Less(a, b)
      chosen = Where(less, c, sum)
      fixed = Mul(c, d)
      axes = Constant <value_ints = [2, 3]> ()
      left = Unsqueeze(a, axes)
      right = Unsqueeze(b, axes)
      product = MatMul(left, right)
    }"""
    d = X[:, :1]
    pairs = [(X, -X), (X[:1], X[:, :1]), (X, X[:1, :1]), (X[:1, :1], X[:1, :1])]
    calls = [[a, b, c, d] for a, b in pairs for c in (X[1], X[1, :1])]
    function = agree(text, *calls, mode=mode)
    assert function(X[:0], X[:1], X[0], d)[0].shape == (0, 6)
    for b in X[:3], X[:0]:
        with pytest.raises(ct.ShapeError, match=r"cannot broadcast axis 0 of float32\[., .\]"):
            function(X, b, X[0], d)
    slope = ct.grad(ct.sum(function.outputs[0]), function.inputs[0])
    found = ct.function(function.inputs, slope, mode=mode)(X[:1], X, X[0], d)
    assert found.tolist() == [[4] * 6]


def test_static_and_measured_sizes_broadcast_too(mode):
    text = """g (float[n] x, bool[n] a, bool[n] b) => (float[] y, float[] z)
      <float[3] table = {1, 2, 3}> {
      p = Compress(x, a)
      q = Compress(x, b)
      y = Sub(p, q)
      z = Add(p, table)
    }"""
    three, one = np.arange(6) % 2 == 0, np.arange(6) == 1
    masks = [(three, ~three), (three, one), (one, three), (one, one)]
    function = agree(text, *([X[0], a, b] for a, b in masks), mode=mode)
    with pytest.raises(ct.ShapeError, match="cannot broadcast"):
        function(X[0], three, ~one)


def test_sizes_that_are_meant_to_be_equal_cost_nothing():
    text = """g (float[n] x, float[512] table) => (float[n] y) <int64[1] first = {0}> {
      length = Shape(x)
      positions = Slice(table, first, length)
      y = Add(x, positions)
    }"""
    x, table = ct.tensor("x", ("n",), "float32"), ct.tensor("table", (512,), "float32")
    plain = ct.function([x, table], x + table[: x.shape[0]])
    assert len(ct.onnx.load(parse(text)).source().splitlines()) == len(plain.source().splitlines())


def squeeze_if_one(outputs, rest=""):
    return f"""g (float[n, m] x) => ({outputs}) {NUMBERS} {{
      size = Shape <start = 1> (x)
      single = Equal(size, second)
      y = If(single) <then_branch = a () => (float[] p) {{ p = Squeeze(x, second) }},
                      else_branch = b () => (float[] q) {{ q = Identity(x) }}>
      {rest}
    }}"""


@pytest.mark.parametrize(
    ("text", "squeezes"),
    [
        (squeeze_if_one("float[] y"), True),
        (squeeze_if_one("float[n, m] y"), False),
        (squeeze_if_one("float[] z", "z = Transpose <perm = [1, 0]> (y)"), False),
        ("g (float[n, m] x) => (float[] y) { y = Squeeze(x) }", False),
        ("g (float[n, m] x) => (float[n] y) { y = Squeeze(x) }", True),
    ],
    ids=["if", "if, declared", "if, used", "no axes", "no axes, declared"],
)
def test_a_rank_that_depends_on_a_size_is_guessed_and_checked(text, squeezes, mode):
    fitting, other = (X[:, :1], X) if squeezes else (X, X[:, :1])
    function = agree(text, [fitting], mode=mode)
    with pytest.raises(ct.Error, match=r"size 1|differ in rank"):
        function(other)


def test_ranks_that_depend_on_data_are_refused():
    text = """g (float[2] x, bool flag) => (float[] y) {
      y = If(flag) <then_branch = a () => (float[] p) { p = ReduceSum <keepdims = 0> (x) },
                    else_branch = b () => (float[] q) { q = Neg(x) }>
    }"""
    with pytest.raises(ct.ShapeError, match=r"other float32\[2\].*constants="):
        ct.onnx.load(parse(text))


def test_branches_give_different_sizes(mode):
    text = """g (float[n] a, float[m] b, bool flag) => (float[] y, float[] z) {
      y, z = If(flag) <
        then_branch = t () => (float[] p, float[] q) { p = Neg(a) q = Concat <axis = 0> (a, b) },
        else_branch = e () => (float[] r, float[] s) {
          r = Abs(b)
          s = Constant <value_floats = [7.0]> ()
        }>
    }"""
    agree(
        text, *([X[0], b, flag] for b in (X[1, :2], X.ravel()) for flag in (True, False)), mode=mode
    )


def loop(body, limit="steps", carry="x", outputs="float[] last, float[] rows"):
    return f"""g (float[n] x, float limit, int64 steps) => ({outputs}) {NUMBERS} {{
      go = Constant <value = bool {{1}}> ()
      last, rows = Loop({limit}, go, {carry}) <
        body = b (int64 i, bool c, float[] v) => (bool again, float[] next, float[] row) {{
          {body}
        }}>
    }}"""


UNTIL = " total = ReduceSum <keepdims = 0> (next) again = Less(total, limit)"
COUNTED = " again = Identity(c)"
LOOPS = {
    "until told": loop("next = Add(v, x) row = Neg(next)" + UNTIL, limit=""),
    "until told or counted": loop("next = Add(v, x) row = Neg(next)" + UNTIL),
    "counted": loop("next = Add(v, x) row = Mul(v, x)" + COUNTED),
    "growing": loop("next = Concat <axis = 0> (v, x) row = ReduceSum(v)" + UNTIL),
    "replaced": loop("next = Constant <value_floats = [1.0, 2.0]> () row = ReduceSum(v)" + COUNTED),
    "sized by the step": loop(
        "k = Unsqueeze(i, first) next = Slice(x, first, k) row = ReduceSum(v)" + COUNTED
    ),
    "measured rows": loop(
        "next = Add(v, x) kept = Greater(next, x) row = Compress(next, kept)" + UNTIL
    ),
}


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_stacks_as_many_results_as_it_makes(name, mode):
    x = floats(1, 2, 3)
    calls = [[x, np.float32(400), 50], [x[:1], np.float32(4), 9], [x, np.float32(99), 1]]
    agree(LOOPS[name], *calls, mode=mode)


def test_loops_of_unknown_length_have_gradients_and_may_not_run(mode):
    function = ct.onnx.load(parse(LOOPS["until told or counted"]), mode=mode)
    assert function(X[0], 99, 0)[1].shape == (0, 6)
    slope = ct.grad(ct.sum(function.outputs[1]), function.inputs[0])
    found = ct.function(function.inputs, slope, mode=mode)(floats(1, 2), 11, 99)
    assert found.tolist() == [-(2 + 3 + 4)] * 2


def test_stacked_rows_must_have_one_shape(mode):
    text = loop("next = Identity(v) k = Unsqueeze(i, first) row = Slice(x, first, k)" + COUNTED)
    with pytest.raises(ct.Error, match="same shape at every step"):
        ct.onnx.load(parse(text), mode=mode)(X[0], 0, 3)


def test_a_loop_appends_to_a_sequence(mode):
    text = """g (float[n, m] x, int64 steps) => (float[] y, float[] z, int64 count) {
      go = Constant <value = bool {1}> ()
      rows = SplitToSequence <keepdims = 0> (x)
      empty = SequenceEmpty()
      all = Loop(steps, go, empty) <
        body = b (int64 i, bool c, seq(float[]) before) => (bool again, seq(float[]) after) {
          again = Identity(c)
          row = SequenceAt(rows, i)
          twice = Add(row, row)
          after = SequenceInsert(before, twice)
        }>
      y = ConcatFromSequence <axis = 1, new_axis = 1> (all)
      z = ConcatFromSequence <axis = 0> (all)
      count = SequenceLength(all)
    }"""
    agree(text, [X, 3], [X.reshape(24, 1), 20], mode=mode)


def test_exported_sizes_from_data_run_elsewhere_and_load_again(mode, tmp_path):
    x, n = ct.tensor("x", ("rows", 6), "float32"), ct.scalar("n", "int64")
    doubled = ct.scan(lambda c, _: (2 * c, c), x[0], length=n)[1]
    outputs = [ct.arange(2 * n).reshape(n, 2), doubled * ct.ones((n, 1), "float32"), x[:n], x[n:]]
    function = ct.function([x, n], outputs, mode=mode)
    ct.onnx.save(function, tmp_path / "m.onnx")
    model = onnx.load(tmp_path / "m.onnx")
    again = ct.onnx.load(model, mode=mode)
    for count in 3, 20, 1:
        assert_agree(function(X, count), run_in_onnxruntime(model, [X, count]))
        assert_agree(again(X, count), function(X, count))
