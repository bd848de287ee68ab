"""Small TFLite models, written with LiteRT's own schema, and LiteRT as their oracle."""

from dataclasses import dataclass
from typing import NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

OPERATOR_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items()}
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4


@dataclass(eq=False)
class Slot:
    """A tensor of a model. A size of None is dynamic, and `grid` is (scales, zero points, axis)."""

    shape: tuple = ()
    dtype: str = "float32"
    grid: tuple | None = None
    value: np.ndarray | None = None
    is_variable: bool = False


def stored(value, dtype=None, grid=None):
    value = np.asarray(value, dtype)
    return Slot(value.shape, value.dtype.name, grid, value)


def ints(*values):
    return stored(values, "int32")


class Operator(NamedTuple):
    name: str
    inputs: list
    outputs: list
    options: str | None
    intermediates: tuple
    fields: dict


def operator(name, inputs, outputs, options=None, intermediates=(), **fields):
    """`options` names a table such as "Conv2D", whose fields follow in LiteRT's spelling."""
    outputs = outputs if isinstance(outputs, list) else [outputs]
    return Operator(name, inputs, outputs, options, intermediates, fields)


def tensor_table(slot, name, buffers):
    table = schema.TensorT()
    table.name, table.isVariable = name, slot.is_variable
    table.type = getattr(schema.TensorType, slot.dtype.upper())
    table.shape = [1 if size is None else size for size in slot.shape]
    if None in slot.shape:
        table.shapeSignature = [-1 if size is None else size for size in slot.shape]
    if slot.value is not None:
        table.buffer = len(buffers)
        buffers.append(schema.BufferT())
        buffers[-1].data = np.frombuffer(slot.value.tobytes(), "uint8")
    if slot.grid:
        scales, zeros, axis = (*slot.grid, 0)[:3]
        table.quantization = schema.QuantizationParametersT()
        table.quantization.scale = np.ravel(scales).astype("float32")
        table.quantization.zeroPoint = np.full(np.size(scales), zeros, "int64")
        table.quantization.quantizedDimension = axis
    return table


def graph_table(model, operators, inputs=None, outputs=None):
    """By default the inputs are what nothing gives, and the outputs those of the last operator."""
    made = [slot for each in operators for slot in [*each.outputs, *each.intermediates]]
    read = [slot for each in operators for slot in each.inputs if slot is not None]
    slots = list(dict.fromkeys([*(inputs or []), *read, *made]))
    if inputs is None:
        inputs = [s for s in slots if s.value is None and not s.is_variable and s not in made]
    graph = schema.SubGraphT()
    graph.tensors = [tensor_table(slot, f"t{i}", model.buffers) for i, slot in enumerate(slots)]
    graph.inputs = [slots.index(slot) for slot in inputs]
    graph.outputs = [slots.index(slot) for slot in outputs or operators[-1].outputs]
    graph.operators = []
    for name, given, results, options, intermediates, fields in operators:
        code, table = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if name == "BROADCAST_TO" else 1
        code.customCode = None if hasattr(schema.BuiltinOperator, name) else name
        table.opcodeIndex = len(model.operatorCodes)
        model.operatorCodes.append(code)
        table.inputs = [-1 if slot is None else slots.index(slot) for slot in given]
        table.outputs = [slots.index(slot) for slot in results]
        table.intermediates = [slots.index(slot) for slot in intermediates]
        if options:
            table.builtinOptionsType = getattr(schema.BuiltinOptions, options + "Options")
            table.builtinOptions = getattr(schema, options + "OptionsT")()
            assert set(fields) <= set(vars(table.builtinOptions))
            vars(table.builtinOptions).update(fields)
        graph.operators.append(table)
    return graph


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def unpacked(model):
    return schema.ModelT.InitFromPackedBuf(model, 0)


def model_of(*operators, inputs=None, outputs=None, bodies=()):
    """Each of `bodies` is a further subgraph, as (operators, inputs, outputs)."""
    model = schema.ModelT()
    model.version, model.buffers, model.operatorCodes = 3, [schema.BufferT()], []
    model.subgraphs = [
        graph_table(model, *each) for each in [(operators, inputs, outputs), *bodies]
    ]
    return packed(model)


def operators_in(model):
    tables = unpacked(model)
    codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in tables.operatorCodes]
    return [OPERATOR_NAMES[codes[each.opcodeIndex]] for each in tables.subgraphs[0].operators or []]


def run_in_litert(model, arguments, reference=True):
    """With the reference kernels, or else with the default ones and XNNPACK."""
    kernels = OpResolverType.BUILTIN_REF if reference else OpResolverType.AUTO
    lite = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    for port, argument in zip(lite.get_input_details(), arguments, strict=True):
        lite.resize_tensor_input(port["index"], np.shape(argument), strict=True)
    lite.allocate_tensors()
    for port, argument in zip(lite.get_input_details(), arguments, strict=True):
        lite.set_tensor(port["index"], argument)
    lite.invoke()
    return [lite.get_tensor(port["index"]) for port in lite.get_output_details()]


def random_values(rng, shape, dtype):
    if np.issubdtype(dtype, np.floating):
        return rng.standard_normal(shape).astype(dtype)
    if np.dtype(dtype) == bool:
        return rng.random(shape) < 0.5
    return rng.integers(
        max(np.iinfo(dtype).min, -128), min(np.iinfo(dtype).max + 1, 256), shape, dtype
    )


def random_arguments(model, rng, dynamic=3):
    ports = Interpreter(model_content=model).get_input_details()
    return [
        random_values(
            rng, [dynamic if n < 0 else n for n in port["shape_signature"]], port["dtype"]
        )
        for port in ports
    ]


def listed(results):
    return results if isinstance(results, list) else [results]


def assert_same(found, expected, steps=0):
    """Floats agree but for rounding, and integers to so many steps."""
    for got, wanted in zip(listed(found), listed(expected), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if got.dtype == "float32":
            np.testing.assert_allclose(got, wanted, rtol=2e-5, atol=2e-5)
        else:
            np.testing.assert_allclose(got.astype("int64"), wanted, rtol=0, atol=steps)
