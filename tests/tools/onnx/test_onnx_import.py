"""Importing whole models: sizes, control flow, functions, refusals and damaged files."""

import contextlib
import io
import os
import pickle

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_helpers import assert_agree, parse, run_in_onnxruntime

import croton as ct

X = np.linspace(-1, 2, 24, dtype="float32").reshape(4, 6)
WEIGHTS = np.linspace(-1, 1, 600, dtype="float32").reshape(6, 100)


def layer():
    text = """g (float[batch, 6] x) => (float[batch, 2] y) {
      h = MatMul(x, w)
      t = Tanh(h)
      y = Gather <axis = 1> (t, columns)
    }"""
    return parse(text, w=WEIGHTS, columns=[3, -1])


def layer_by_numpy(x, w=WEIGHTS):
    return [np.tanh(x @ w)[:, [3, -1]]]


def agree(model, *calls, mode="compile"):
    function = ct.onnx.load(model, mode=mode)
    for arguments in calls:
        assert_agree(function(*arguments), run_in_onnxruntime(model, arguments))
    return function


def test_a_model_comes_from_a_path_a_file_bytes_or_a_message(tmp_path):
    model, path = layer(), tmp_path / "m.onnx"
    onnx.save(model, path)
    for source in [path, str(path), io.BytesIO(path.read_bytes()), path.read_bytes(), model]:
        assert_agree(ct.onnx.load(source, mode="interpret")(x=X), layer_by_numpy(X))
    with pytest.raises(ct.Error, match=r"missing\.onnx"):
        ct.onnx.load(tmp_path / "missing.onnx")
    with pytest.raises(ct.DTypeError, match="binary file"):
        ct.onnx.load(io.StringIO())


@pytest.mark.parametrize("names", [["y"], ["z", "y"], ["x", "y", "y", "w"]])
def test_outputs_keep_their_names_but_a_call_gives_no_dict(names, tmp_path):
    outputs = ", ".join(f"float[4, 6] {name}" for name in names)
    model = parse(f"g (float[4, 6] x) => ({outputs}) {{ y = Relu(x) z = Neg(x) }}", w=X + 1)
    expected = [{"x": X, "y": np.maximum(X, 0), "z": -X, "w": X + 1}[name] for name in names]
    function = ct.onnx.load(model, mode="interpret")
    function.save(tmp_path / "m.croton")
    for f in [function, ct.load(tmp_path / "m.croton"), pickle.loads(pickle.dumps(function))]:
        assert f.output_names == names
        assert type(f(X)) is (list if len(names) > 1 else np.ndarray)
        ct.onnx.save(f, tmp_path / "m.onnx")
        again = onnx.load(tmp_path / "m.onnx")
        onnx.checker.check_model(again)
        assert [output.name for output in again.graph.output] == names
        assert_agree(ct.onnx.load(again, mode="interpret")(X), expected)


def test_float_initialisers_are_shared_values(mode):
    function = ct.onnx.load(layer(), mode=mode)
    (w,) = function.shared
    assert w.name == "w"
    slope = ct.function(function.inputs, ct.grad(ct.sum(function.outputs[0]), w), mode=mode)(X)
    np.testing.assert_allclose(slope[:, [3, -1]], X.T @ (1 - layer_by_numpy(X)[0] ** 2), atol=1e-5)
    w.set_value(WEIGHTS / 2)
    assert_agree(function(X[:3]), layer_by_numpy(X[:3], WEIGHTS / 2))
    assert ct.onnx.load(layer(), constants={"w": WEIGHTS}).shared == []


def test_a_branch_on_a_shared_value_follows_it():
    model = parse(
        """g (float[2] x) => (float[2] y) <float gate = {1}, float zero = {0}> {
          open = Greater(gate, zero)
          y = If(open) <then_branch = a () => (float[2] p) { p = Identity(x) },
                        else_branch = b () => (float[2] q) { q = Neg(x) }>
        }"""
    )
    function = ct.onnx.load(model, shared=["gate"], mode="interpret")
    function.shared[0].set_value(np.float32(-1))
    assert function([1, 2]).tolist() == [-1, -2]


def test_shape_arithmetic_becomes_sizes():
    model = parse(
        """g (float[n, m] x) => (float[?, ?] a, float[?, ?] b, int64[?] c, float[?, ?] d)
          <int64[1] first = {0}, int64[1] rest = {-1}, int64[1] two = {2},
           int64 zero = {0}, int64 one = {1}> {
          shape = Shape(x)
          rows = Gather(shape, first)
          twice = Mul(rows, two)
          target = Concat <axis = 0> (twice, rest)
          a = Reshape(x, target)
          open = Equal(target, rest)
          filled = Where(open, two, target)
          b = ConstantOfShape(filled)
          count = ReduceProd <keepdims = 0> (shape)
          c = Range(zero, count, one)
          real = Cast <to = 1> (shape)
          factor = Constant <value = float {1.5}> ()
          scaled = Mul(real, factor)
          whole = Floor(scaled)
          larger = Cast <to = 7> (whole)
          d = ConstantOfShape(larger)
        }"""
    )
    function = agree(model, [X], [X[:3, :2]])
    n, m = function.inputs[0].shape
    assert [str(size) for size in function.outputs[1].shape] == [str(2 * n), "2"]
    assert str(function.outputs[2].shape[0]) == str(n * m)


def test_shapes_and_constants_fix_inputs():
    model = parse("g (float[] x, int64[2] shape) => (float[] y) { y = Reshape(x, shape) }")
    with pytest.raises(ct.Error, match="input 'x': its rank is not stated: fix it with shapes="):
        ct.onnx.load(model)
    squeeze = parse("g (float[1, 2] x, int64[1] axes) => (float[] y) { y = Squeeze(x, axes) }")
    with pytest.raises(ct.Error, match="depends on the input 'axes': fix it with constants="):
        ct.onnx.load(squeeze)
    function = ct.onnx.load(model, shapes={"x": ("n", 6)}, constants={"shape": [-1, 3]})
    assert_agree(function(X), [X.reshape(-1, 3)])
    with pytest.raises(ct.Error, match="no input 'z'; it has 'x', 'shape'"):
        ct.onnx.load(model, shapes={"z": (1,)})
    with pytest.raises(ct.DTypeError, match="cannot hold"):
        ct.onnx.load(model, shapes={"x": (6,)}, constants={"shape": [2.5, 3]})
    with pytest.raises(ct.ShapeError, match=r"\[batch, 6\], which \[1, 5\] does not fit"):
        ct.onnx.load(layer(), shapes={"x": (1, 5)})


def test_a_slice_may_depend_on_data(mode):
    text = """g (float[n, 6] x, int64[1] a, int64[1] b) => (float[?, 6] y, float[?, 6] z)
      <int64[1] axis = {0}, int64[1] back = {-2}> {
      y = Slice(x, a, b)
      z = Slice(x, b, a, axis, back)
    }"""
    agree(parse(text), *([X, [a], [b]] for a, b in [(1, 3), (-9, 9), (2, 1), (-3, -1)]), mode=mode)


LOOP = """g (float[n] x, float limit) => ({outputs}) <bool go = {{1}}> {{
  steps = Size(x)
  {results} = Loop(steps, go, x) <body = step (int64 i, bool c, float[n] v) => ({inner}) {{
    item = Gather(x, i)
    next = Add(v, item)
    total = ReduceSum <keepdims = 0> (next)
    again = {test}
  }}>
}}"""


@pytest.mark.parametrize(
    ("test", "stacks"),
    [("Identity(c)", True), ("Less(total, limit)", True), ("Less(total, limit)", False)],
)
def test_loops_with_run_time_counts_and_their_gradients(test, stacks, mode):
    outputs = "float[n] last" + ", float[?] totals" * stacks
    inner = "bool again, float[n] next" + ", float total" * stacks
    results = "last" + ", totals" * stacks
    model = parse(LOOP.format(outputs=outputs, results=results, inner=inner, test=test))
    x = np.float32([1, 2, 3, 4, 5])
    function = agree(model, [x, np.float32(25)], [x[:2], np.float32(99)], mode=mode)
    slope = ct.grad(ct.sum(function.outputs[0]), function.inputs[0])
    found = ct.function(function.inputs, slope, mode=mode)(x, 25)
    assert found.tolist() == ([6] * 5 if test == "Identity(c)" else [6, 6, 1, 1, 1])


def test_a_loop_whose_carry_grows_is_unrolled():
    text = """g (float[2] x) => (float[?] y) <int64 steps = {3}, bool go = {1}> {
      y = Loop(steps, go, x) <body = step (int64 i, bool c, float[?] v) => (bool d, float[?] w) {
        d = Identity(c)
        w = Concat <axis = 0> (v, x)
      }>
    }"""
    assert agree(parse(text), [X[0, :2]]).outputs[0].shape == (8,)


def test_scan_along_other_axes_and_backward():
    text = """g (float[n] first, float[n, t] x) => (float[n] last, float[n, t] all) {
      last, all = Scan(first, x) <num_scan_inputs = 1, scan_input_axes = [1],
          scan_output_axes = [-1],
          scan_input_directions = [1], scan_output_directions = [1],
          body = step (float[n] v, float[n] row) => (float[n] w, float[n] shown) {
        w = Sub(row, v)
        shown = Relu(w)
      }>
    }"""
    agree(parse(text), [X[:, 0], X])


LOCAL = '<domain: "local", opset_import: ["" : 20, "local" : 1]>'


def test_local_functions_take_attributes_and_defaults():
    text = f"""g (float[n, 6] x) => (float[n, 6] y) {{
      h = local.Twice <slope = 0.5> (x)
      y = local.Leak(h)
    }}
    {LOCAL} Leak <slope: float = 0.25> (a) => (b) {{ b = LeakyRelu <alpha: float = @slope> (a) }}
    {LOCAL} Twice <slope> (a) => (c) {{
      b = local.Leak <slope: float = @slope> (a)
      c = local.Leak <slope: float = @slope> (b)
    }}"""
    assert_agree(ct.onnx.load(parse(text))(X), [np.where(X < 0, X / 16, X)])


def test_endless_functions_are_refused():
    text = (
        f"g (float x) => (float y) {{ y = local.F(x) }} {LOCAL} F (a) => (b) {{ b = local.F(a) }}"
    )
    with pytest.raises(ct.FormatError, match="call themselves"):
        ct.onnx.load(parse(text))


def test_four_bit_weights_and_sparse_initialisers():
    model = parse(
        """g () => (float[5] y, float[2, 3] z) <float scale = {0.5}> {
          y = DequantizeLinear(q, scale)
          z = Identity(sparse)
        }""",
        opset=21,
    )
    model.graph.initializer.append(
        helper.make_tensor("q", TensorProto.INT4, [5], [-8, 7, -1, 0, 3])
    )
    values, places = np.float32([5, 6]), np.array([[0, 1], [1, 2]])
    tensors = numpy_helper.from_array(values, "sparse"), numpy_helper.from_array(places)
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*tensors, [2, 3]))
    y, z = ct.onnx.load(model, mode="interpret")()
    assert (y.tolist(), z.tolist()) == ([-4, 3.5, -0.5, 0, 1.5], [[0, 5, 0], [0, 0, 6]])


def test_one_refusal_lists_everything():
    model = parse(
        """g (float[2, 2] x, string[1] words, bool c)
          => (float[] a, float[] b, float[] d, float[] e) {
          [first] h = local.Mystery(x)
          [second] a = local.Riddle(h)
          [third] b = Relu <unheard_of = 1> (x)
          [fourth] d = Cast <to = 17> (x)
          e = If(c) <then_branch = p () => (float[] r) { [inner] r = MaxRoiPool(x, x) },
                     else_branch = q () => (float[] s) { s = Neg(x) }>
        }"""
    )
    with pytest.raises(ct.Error) as refusal:
        ct.onnx.load(model)
    assert sorted(line.strip() for line in str(refusal.value).splitlines()[1:]) == [
        "Cast 'fourth': the type float8e4m3fn is not supported",
        "MaxRoiPool 'inner': the operator is not supported",
        "Relu 'third': the attribute 'unheard_of' is not supported",
        "input 'words': the type string is not supported",
        "local.Mystery 'first': the operator is not supported",
        "local.Riddle 'second': the operator is not supported",
    ]


@pytest.mark.parametrize("opset", [27, 29, 40])
def test_a_newer_opset_loads_unless_a_node_uses_something_new(opset):
    model = layer()
    model.opset_import[0].version = opset
    assert_agree(ct.onnx.load(model, mode="interpret")(X), layer_by_numpy(X))
    for node, problem in [
        ("Relu <leak = 0.1> (x)", "the attribute 'leak' is not supported"),
        ("Relu(x, x)", "input 1 is not supported"),
        ("Cast <to = 27> (x)", "the type float6e2m3 is not supported"),
        ("Novelty(x)", "the operator is not supported"),
    ]:
        with pytest.raises(ct.Error, match=problem):
            ct.onnx.load(parse(f"g (float x) => (float y) {{ y = {node} }}", opset=opset))


def test_an_opset_that_is_too_old_is_refused():
    with pytest.raises(ct.Error, match="from opset 6 on, not in 5"):
        ct.onnx.load(parse("g (float x) => (float y) { y = Relu(x) }", opset=5))


def test_errors_at_run_time_name_the_node(mode):
    model = parse("g (float[n] x, int64[1] i) => (float[1] y) { [look_up] y = Gather(x, i) }")
    with pytest.raises(ct.IndexError, match="Gather 'look_up': index 7"):
        ct.onnx.load(model, mode=mode)(X[0], [7])


def test_names_stay_text():
    model = layer()
    model.graph.node[0].name = "*/\n#error node"
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "*/\n#error size"
    function = ct.onnx.load(model)
    assert_agree(function(X), layer_by_numpy(X))
    assert "\n#error node" not in function.source() and "\n#error size" not in function.source()


def test_every_truncation_is_a_format_error():
    model = layer()
    del model.opset_import[1:]
    whole = model.SerializeToString()
    for length in [*range(200), *range(len(whole) - 200, len(whole))]:
        with pytest.raises(ct.FormatError, match="not a valid ONNX model"):
            ct.onnx.load(whole[:length])


def test_changed_bytes_give_an_error_or_a_function(rng):
    text = LOOP.format(
        outputs="float[n] last",
        results="last",
        inner="bool again, float[n] next",
        test="Less(total, limit)",
    )
    whole = parse(text).SerializeToString()
    loaded = 0
    for _ in range(2000):
        changed = bytearray(whole)
        changed[rng.integers(len(whole))] = rng.integers(256)
        with contextlib.suppress(ct.Error):
            loaded += isinstance(ct.onnx.load(changed), ct.Function)
    assert 0 < loaded < 1000


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda graph: graph.initializer[0].dims.append(1 << 30), "'w' has 2400 bytes"),
        (lambda graph: graph.initializer[0].dims.append(-1), "impossible shape"),
        (lambda graph: graph.node.pop(0), "'h' is used before anything gives it"),
        (lambda graph: graph.node.append(graph.node[0]), "'h' is given twice"),
        (lambda graph: graph.node[0].input.pop(), "lacks input 1"),
        (lambda graph: setattr(graph.node[2].attribute[0], "type", 1), "'axis' of the wrong type"),
    ],
)
def test_damage_is_named(damage, message):
    model = layer()
    damage(model.graph)
    with pytest.raises(ct.FormatError, match=message):
        ct.onnx.load(model)


def test_external_data_is_read_only_inside_the_folder(tmp_path):
    folder = tmp_path / "model"
    (folder / "deep").mkdir(parents=True)
    for path in [folder / "deep/w.bin", tmp_path / "w.bin"]:
        path.write_bytes(b"abc" + WEIGHTS.tobytes())
    (folder / "link.bin").symlink_to(tmp_path / "w.bin")
    (folder / "up").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe")

    def save(location, offset="3"):
        model = layer()
        tensor = model.graph.initializer[0]
        tensor.ClearField("raw_data")
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=str(location))
        tensor.external_data.add(key="offset", value=offset)
        (folder / "m.onnx").write_bytes(model.SerializeToString())
        return folder / "m.onnx"

    assert_agree(ct.onnx.load(save("deep/w.bin"), mode="interpret")(X), layer_by_numpy(X))
    with pytest.raises(ct.FormatError, match="must be loaded from its path"):
        ct.onnx.load(save("deep/w.bin").read_bytes())
    for location in ["../w.bin", "deep/../../w.bin", tmp_path / "w.bin", "link.bin", "up/w.bin"]:
        with pytest.raises(ct.FormatError, match="not inside the model's folder"):
            ct.onnx.load(save(location))
    for arguments, message in [
        (["pipe"], "no regular file"),
        (["absent"], "cannot be opened"),
        (["deep/w.bin", "4"], "too short"),
        (["deep/w.bin", "-1"], "no count of bytes"),
    ]:
        with pytest.raises(ct.FormatError, match=message):
            ct.onnx.load(save(*arguments))


def test_external_data_may_lie_beside_the_file_that_the_model_links_to(tmp_path, monkeypatch):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/f00d/onnx"
    for folder in [snapshot, blobs / "inner", tmp_path / "blobs2"]:
        folder.mkdir(parents=True)
    model, data = snapshot / "m.onnx", snapshot / "m.onnx_data"
    onnx.save(layer(), model, save_as_external_data=True, location=data.name)
    for file, blob in [(model, "a1"), (data, "b2")]:
        file.rename(blobs / blob)
        file.symlink_to(f"../../../blobs/{blob}")
    monkeypatch.chdir(snapshot)
    for path in [model, "m.onnx"]:
        assert_agree(ct.onnx.load(path, mode="interpret")(X), layer_by_numpy(X))

    def assert_refused(target):
        target.write_bytes(WEIGHTS.tobytes())
        data.unlink()
        data.symlink_to(target)
        with pytest.raises(ct.FormatError, match="not inside the model's folder"):
            ct.onnx.load(model)

    for elsewhere in ["b2", "blobs2/b2", "blobs/inner/b2"]:
        assert_refused(tmp_path / elsewhere)
    # A model that is no link has no second place.
    (blobs / "a1").replace(model)
    assert_refused(blobs / "b2")
