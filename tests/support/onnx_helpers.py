"""Small ONNX models from text, and ONNX Runtime as their oracle."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


def parse(text, opset=20, **initializers):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1, "com.microsoft" : 1]>'
    model = onnx.parser.parse_model(header + text)
    for name, value in initializers.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model


def one_node(op, inputs, outputs=1, opset=20, domain="", **attributes):
    """A model and its arguments. Floats of two or more axes are inputs, whose sizes are open."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    arrays = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    free = {name: x for name, x in arrays.items() if x.dtype.kind == "f" and x.ndim > 1}
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, domain=domain, **attributes)],
        op,
        [
            helper.make_tensor_value_info(
                name,
                helper.np_dtype_to_tensor_dtype(x.dtype),
                [1 if n == 1 else None for n in x.shape],
            )
            for name, x in free.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [numpy_helper.from_array(x, name) for name, x in arrays.items() if name not in free],
    )
    opsets = [helper.make_opsetid(*pair) for pair in ({domain: 1} | {"": opset}).items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), list(free.values())


def run_in_onnxruntime(model, arguments, optimize=True):
    """`model` is a ModelProto or a path."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [x.name for x in session.get_inputs()]
    return session.run(None, dict(zip(names, map(np.asarray, arguments), strict=True)))


def assert_agree(found, expected):
    found = found if isinstance(found, list) else [found]
    for i, (got, want) in enumerate(zip(found, expected, strict=True)):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), f"output {i}"
        if want.dtype.kind == "f":
            tolerance = {2: 2e-3, 4: 2e-5, 8: 1e-10}[want.itemsize]
            np.testing.assert_allclose(got, want, tolerance, tolerance, err_msg=f"output {i}")
        else:
            np.testing.assert_array_equal(got, want, err_msg=f"output {i}")
