"""Small inputs that once crashed a reader, or took it too long. test_limits.py loads each."""

from collections.abc import Callable
from typing import NamedTuple

from crafting import Saved
from onnx_seeds import model_of, sparse_model


class Case(NamedTuple):
    target: str
    contents: bytes
    # What loading or calling it is refused with, as a regular expression. Empty if it is sound.
    refusal: str


def grown_size(step: Callable[[Saved, int, int], int], times: int) -> bytes:
    """`step` takes the last size and a new name."""
    file = Saved()
    size = file.named("n")
    for count in range(times):
        size = step(file, size, file.named(f"m{count}"))
    return file.contents


def nested_branches(depth: int, doubles: bool) -> bytes:
    file = Saved()
    test = file.node("input", dtype="bool")
    leaf, branch = file.body([test], test), test
    for _ in range(depth):
        body = file.body([test], branch)
        branch = file.node(
            "cond", [test, test], dtype="bool", bodies=[body, body if doubles else leaf]
        )
    return file.function([test], branch)


def one_node(kind: str, inputs: list[list[int]], shape: list[int], **attributes: object) -> bytes:
    file = Saved()
    dtype = str(attributes.get("dtype", "float64"))
    operands = [file.node("input", shape=each, dtype=dtype) for each in inputs]
    return file.function(operands, file.node(kind, operands, shape, **attributes))


def model(line: str, functions: str = "") -> bytes:
    return model_of(line, functions).SerializeToString()


def repeated(start: str, step: str, times: int) -> bytes:
    """`step` makes the value Y from X, which `start` makes first. Z is a new name for its use."""
    steps = [
        step.replace("X", f"v{i}").replace("Y", f"v{i + 1}").replace("Z", f"t{i}")
        for i in range(times)
    ]
    return model("; ".join([f"v0 = {start}", *steps]))


def calling_functions(depth: int, calls: int) -> bytes:
    header = '<domain: "local", opset_import: ["" : 26, "local" : 1]>'
    functions = f"{header} F0 (v0) => (v1) {{ v1 = Neg(v0) }}"
    for level in range(1, depth):
        nodes = " ".join(f"v{i + 1} = local.F{level - 1}(v{i})" for i in range(calls))
        functions += f"{header} F{level} (v0) => (v{calls}) {{ {nodes} }}"
    return model(f"y = local.F{depth - 1}(f())", functions)


ILL_FORMED = "node is ill-formed"
LONG_SIZE = "limit of 65536 factors"
MANY_NODES = r"limit of 10\d{5} nodes"
WIDE = 2**40

SAVED = [
    (grown_size(lambda file, size, name: file.quotient(size, name), 1030), "limit of 1024"),
    (grown_size(lambda file, size, _: file.sum(0, [size, size]), 40), LONG_SIZE),
    (grown_size(lambda file, size, name: file.sum(0, [size], [size, name]), 40), LONG_SIZE),
    (nested_branches(256, doubles=False), ""),
    (nested_branches(257, doubles=False), "nest deeper than the limit of 256"),
    (nested_branches(60, doubles=True), r"limit of 1\d{7} parts"),
    (one_node("reshape", [[]], [1] * 256), ""),
    (one_node("reshape", [[]], [1] * 257), "limit of 256 axes"),
    (one_node("slice", [[3]], [3], integers=[1], sizes=[WIDE]), "reaches outside"),
    (one_node("slice", [[3, 3]], [1, 3], integers=[2**62, 1], sizes=[0, 0]), ""),
    (one_node("window", [[3]], [3, 3], axes=[0], integers=[1, 1]), "reaches outside"),
    (one_node("gather", [[0], [2]], [2], dtype="int64"), "out of range"),
    (one_node("lu_solve", [[2, 2]], [2, 2], axes=[0]), "uses the operation .lu_solve."),
    (one_node("cholesky", [[3, 3]], [1, 1], axes=[0]), ILL_FORMED),
    (one_node("top_k", [[3]], [1], dtype="int64", axes=[0], integers=[0, 3]), ILL_FORMED),
    (one_node("det", [[3]], []), ILL_FORMED),
    (one_node("norm", [[3]], [], axes=[0]), ILL_FORMED),
    (one_node("max_pool", [[4]], [2], integers=[0, 1], sizes=[4, 0, 0, 2, 2]), ILL_FORMED),
    (one_node("reduce", [[2, 2]], [], axes=[1, 0], scalar="add"), ILL_FORMED),
    (one_node("contract", [[2], [2]], [], axes=[1, 1], scalar="multiply"), ILL_FORMED),
    (one_node("contract", [[2], [2]], [], axes=[0, 0], scalar="philox"), ILL_FORMED),
]

ONNX = [
    (calling_functions(48, 1), ""),
    (calling_functions(49, 1), "nest deeper than the limit of 48"),
    (calling_functions(40, 2), MANY_NODES),
    (model(f"s = SplitToSequence(f({WIDE})); y = SequenceLength(s)"), MANY_NODES),
    (sparse_model([2**20, 2**20]), r"the limit is 107\d{7}"),
    (model(f"y = Neg(f({','.join('1' * 65)}))"), "limit of 64 axes"),
    (repeated("Neg(i(1,1))", "Y = Gather(X, X)", 40), "limit of 256 axes"),
    (
        repeated("Neg(f(n))", 'Z = Einsum<equation="i,j->ij">(X, X) Y = Reshape(Z, {[-1]})', 40),
        LONG_SIZE,
    ),
    # Its input and result are small enough to evaluate, but its padding is not.
    (
        model(
            f"y = MaxPool<kernel_shape=[{WIDE}], pads=[{WIDE - 1},0]>({{[[[1.0]]]}}); z = Size(y)"
        ),
        "",
    ),
    (
        model(
            f"y = ConvTranspose<strides=[{WIDE}], dilations=[3]>(f(1,1,1), f(1,1,2)); z = Size(y)"
        ),
        "",
    ),
    (
        model(f"y = ConvTranspose<strides=[{WIDE}], dilations=[3]>(f(1,1,1), f(1,1,{WIDE}))"),
        "limit of 1024 parts",
    ),
    # The padding leaves a size of -1, which reshape would work out for itself.
    (
        model("y = MaxUnpool<kernel_shape=[2], strides=[2], pads=[5,0]>(f(1,n,2), i(1,1,2))"),
        "negative",
    ),
]

CASES = [Case("saved", *row) for row in SAVED] + [Case("onnx", *row) for row in ONNX]
