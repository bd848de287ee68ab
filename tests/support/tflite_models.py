"""A small TFLite model for each operator and its options, by name."""

import numpy as np
from tflite_helpers import (
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    TANH,
    VALID,
    Slot,
    ints,
    model_of,
    operator,
    random_values,
    stored,
)

UNARY = [
    "ABS",
    "CEIL",
    "COS",
    "ELU",
    "EXP",
    "FLOOR",
    "HARD_SWISH",
    "LOGISTIC",
    "LOG_SOFTMAX",
    "NEG",
    "RELU",
    "RELU6",
    "RELU_0_TO_1",
    "RELU_N1_TO_1",
    "ROUND",
    "SIGN",
    "SIN",
    "SQUARE",
    "TANH",
    "ZEROS_LIKE",
]
BINARY = ["ADD_N", "ATAN2", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"]
COMPARISONS = ["EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL"]


class Models(dict):
    """Each new model has a result of the given type, or else like its first input."""

    def add(self, title, inputs, options=None, result=None, **fields):
        first = next(slot for slot in inputs if slot is not None and slot.value is None)
        result = result or Slot((), first.dtype, first.grid)
        self[title] = model_of(operator(title.split()[0], inputs, result, options, **fields))


def steps(height, width, padding=SAME, activation=0):
    return {
        "strideH": height,
        "strideW": width,
        "padding": padding,
        "fusedActivationFunction": activation,
    }


def add_layers(models, image, kernel, bias, result):
    """`kernel` takes a shape and its axis of outputs, and `bias` the kernel."""

    def layer(title, shape, options, axis=0, **fields):
        weights = kernel(shape, axis)
        models.add(title, [image, weights, bias(weights, shape[axis])], options, result, **fields)

    layer("CONV_2D", (5, 3, 3, 4), "Conv2D", **steps(1, 1, SAME, RELU6))
    layer("CONV_2D strided", (5, 3, 2, 4), "Conv2D", **steps(2, 3))
    layer("CONV_2D dilated", (5, 2, 2, 4), "Conv2D", **steps(1, 1, VALID), dilationHFactor=2)
    layer("CONV_2D grouped", (6, 1, 1, 2), "Conv2D", **steps(1, 1, VALID, RELU))
    for count in (1, 2):
        shape, fields = (1, 3, 3, 4 * count), steps(2, count) | {"depthMultiplier": count}
        layer(f"DEPTHWISE_CONV_2D {count}", shape, "DepthwiseConv2D", 3, **fields)
    layer("FULLY_CONNECTED", (7, 8), "FullyConnected", fusedActivationFunction=RELU_N1_TO_1)
    layer("FULLY_CONNECTED kept", (7, 4), "FullyConnected", keepNumDims=True)
    side = image.shape[1]
    for taps, stride, padding, size in [
        (3, 2, SAME, 2 * side),
        (3, 2, SAME, 2 * side - 1),
        (1, 1, SAME, side),
        (3, 1, SAME, side),
        (2, 2, SAME, 2 * side),
        (2, 3, VALID, 3 * side - 1),
    ]:
        weights = kernel((3, taps, taps, 4), 0)
        inputs = [ints(2, size, size, 3), weights, image, bias(weights, 3)]
        fields = steps(stride, stride, padding, RELU)
        models.add(f"TRANSPOSE_CONV {taps} {size}", inputs, "TransposeConv", result, **fields)
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        models.add(name, [image], "Pool2D", filterHeight=3, filterWidth=2, **steps(2, 1))
        window = {"filterHeight": 2, "filterWidth": 2}
        models.add(f"{name} valid", [image], "Pool2D", **window, **steps(2, 2, VALID, RELU6))


def add_moves(models, image):
    side = image.shape[1]
    alike = Slot(image.shape, image.dtype, image.grid)
    margins = ints([0, 0], [1, 2], [2, 0], [0, 1])
    models.add("RESHAPE", [image, ints(-1, 2, 2)])
    models.add("TRANSPOSE", [image, ints(3, 0, 2, 1)])
    models.add("CONCATENATION", [image, alike], "Concatenation", axis=-1)
    models.add("PACK", [image, alike], "Pack", valuesCount=2, axis=1)
    models.add("PAD", [image, margins])
    models.add("PADV2", [image, margins, stored([3], image.dtype, image.grid)])
    models.add("MIRROR_PAD", [image, margins], "MirrorPad", mode=0)
    models.add("MIRROR_PAD symmetric", [image, margins], "MirrorPad", mode=1)
    models.add("SLICE", [image, ints(0, 1, 0, 1), ints(-1, 2, -1, 2)])
    ends = [ints(0, -1, 1, 3), ints(0, 0, 9, 0), ints(1, -2, 2, 1)]
    masks = {"beginMask": 1, "endMask": 3, "shrinkAxisMask": 8}
    models.add("STRIDED_SLICE", [image, *ends], "StridedSlice", **masks)
    models.add("GATHER", [image, ints([3, 0], [1, 1])], "Gather", axis=2)
    models.add("SPACE_TO_DEPTH", [image], "SpaceToDepth", blockSize=2)
    models.add("DEPTH_TO_SPACE", [image], "DepthToSpace", blockSize=2)
    models.add("SPACE_TO_BATCH_ND", [image, ints(2, 2), ints([1, 1], [0, 2])])
    models.add("BATCH_TO_SPACE_ND", [image, ints(1, 2), ints([1, 0], [0, 1])])
    models.add("REDUCE_MAX", [image, ints(1, -2)], "Reducer", keepDims=True)
    models.add("REDUCE_MIN", [image, ints(3)], "Reducer")
    models.add("MAXIMUM", [image, alike])
    models.add("ARG_MAX", [image, ints(-1)], "ArgMax", Slot((), "int64"), outputType=4)
    models.add("ARG_MIN", [image, ints(1)], "ArgMin", Slot((), "int32"), outputType=2)
    parts = [Slot((), image.dtype, image.grid) for _ in range(2)]
    models["SPLIT"] = model_of(operator("SPLIT", [ints(3), image], parts, "Split", numSplits=2))
    for name, table in [("BILINEAR", "Bilinear"), ("NEAREST_NEIGHBOR", "NearestNeighbor")]:
        for option in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
            title, sizes = f"RESIZE_{name} {' '.join(option)}", ints(2 * side + 3, side - 1)
            models.add(title, [image, sizes], f"Resize{table}", **option)


def lstm(x, weights, bias, states, result, *, full=False, intermediates=()):
    """With `full`, it has coupled gates, peepholes, a projection and layer norms."""
    width = 3 if full else 4

    def per_gate(make, gates=range(4)):
        return [None if full and gate == 0 else make() for gate in gates]

    inputs = [x, *per_gate(lambda: weights(4, 5)), *per_gate(lambda: weights(4, width))]
    inputs += per_gate(lambda: weights(4) if full else None, range(3)) + per_gate(lambda: bias(4))
    inputs += [weights(3, 4), bias(3)] if full else [None, None]
    inputs += [*states(width), *per_gate(lambda: weights(4) if full else None)]
    fields = {"fusedActivationFunction": TANH, "cellClip": 0.8 if full else 10}
    name, table = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"
    return model_of(operator(name, inputs, result, table, intermediates, **fields))


def control_models():
    def carries():
        return [Slot((), "int32"), Slot((4, 3))]

    def loop(step):
        own, goes_on = carries(), Slot((), "bool")
        test = [operator("LESS", [own[0], stored(3, "int32")], goes_on)], own, [goes_on]
        fields = {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}
        whole = operator("WHILE", [stored(0, "int32"), Slot((4, 3))], carries(), "While", **fields)
        return model_of(whole, bodies=[test, step])

    (i, x), (j, y) = carries(), carries()
    count = operator("ADD", [i, stored(1, "int32")], j, "Add")
    yield "WHILE", loop(([count, operator("COS", [x], y)], [i, x], [j, y]))
    shape, head, tail = Slot((2,), "int32"), Slot((None, 3)), Slot((None, 3))
    rolling = [
        count,
        operator("PACK", [j, stored(3, "int32")], shape, "Pack", valuesCount=2),
        operator("SLICE", [x, ints(0, 0), shape], head),
        operator("SUM", [head, ints(0)], tail, "Reducer"),
        operator("ADD", [x, tail], y, "Add"),
    ]
    yield "WHILE unrolled", loop((rolling, [i, x], [j, y]))
    branches = [([operator(name, [x], y)], [x], [y]) for name in ("SIN", "NEG")]
    fields = {"thenSubgraphIndex": 1, "elseSubgraphIndex": 2}
    choice = operator("IF", [Slot((1,), "bool"), x], y, "If", **fields)
    yield "IF", model_of(choice, bodies=branches)


def add_chains(models, weights):
    x, sizes, rows, shape = (
        Slot((None, 2, 3)),
        Slot((3,), "int32"),
        Slot((), "int32"),
        Slot((2,), "int32"),
    )
    models["SHAPE"] = model_of(
        operator("SHAPE", [x], sizes, "Shape", outType=2),
        operator(
            "STRIDED_SLICE",
            [sizes, ints(0), ints(1), ints(1)],
            rows,
            "StridedSlice",
            shrinkAxisMask=1,
        ),
        operator("PACK", [rows, stored(6, "int32")], shape, "Pack", valuesCount=2),
        operator("RESHAPE", [x, shape], Slot((None, 6))),
    )
    spectrum, flat = Slot((2, 1, 9), "complex64"), Slot((2, 9), "complex64")
    for name in ("COMPLEX_ABS", "REAL", "IMAG"):
        models[f"{name} RFFT2D"] = model_of(
            operator("RFFT2D", [Slot((2, 1, 12)), ints(1, 16)], spectrum),
            operator("RESHAPE", [spectrum, ints(2, 9)], flat),
            operator(name, [flat], Slot()),
        )
    x, size, wide = Slot((3, 8)), Slot((3, 8)), Slot((5, 8))
    for name in ("LOG", "SQRT", "RSQRT"):
        models[name] = model_of(operator("ABS", [x], size), operator(name, [size], Slot()))
    models["POW"] = model_of(
        operator("ABS", [x], size), operator("POW", [size, weights(8)], Slot())
    )
    models["DEQUANTIZE float16"] = model_of(
        operator("DEQUANTIZE", [stored(weights(5, 8).value, "float16")], wide),
        operator("FULLY_CONNECTED", [x, wide, None], Slot(), "FullyConnected"),
    )
    pair = [Slot(), Slot()]
    models["SPLIT_V"] = model_of(
        operator("SPLIT_V", [x, ints(-1, 3), ints(1)], pair, "SplitV", numSplits=2)
    )
    models["UNPACK"] = model_of(operator("UNPACK", [Slot((3, 2))], pair, "Unpack", num=2, axis=-1))
    models["TOPK_V2"] = model_of(
        operator("TOPK_V2", [x, stored(3, "int32")], [Slot(), Slot((), "int32")])
    )
    made = Slot((8,), "int32")
    for name, inputs in [
        ("RANGE", [stored(n, "int32") for n in (20, -4, -3)]),
        ("FILL", [ints(8), stored(7, "int32")]),
        ("BROADCAST_ARGS", [ints(*range(1, 9)), ints(1)]),
    ]:
        adding = operator("ADD", [Slot((8,), "int32"), made], Slot((), "int32"), "Add")
        models[name] = model_of(operator(name, inputs, made), adding)


def plain_models():
    rng, models = np.random.default_rng(0), Models()

    def weights(*shape):
        return stored(rng.standard_normal(shape) / 2, "float32")

    image, x, other = Slot((2, 6, 6, 4)), Slot((3, 8)), Slot((3, 8))
    whole, truths, truth = Slot((3, 8), "int32"), Slot((3, 8), "bool"), Slot((), "bool")
    add_layers(models, image, lambda shape, _: weights(*shape), lambda _, n: weights(n), Slot())
    add_moves(models, image)
    add_chains(models, weights)
    for name in UNARY:
        models.add(name, [x])
    for name in BINARY:
        models.add(name, [x, other])
    for name in COMPARISONS:
        models.add(name, [whole, ints(*range(-4, 4))], result=truth)
    for name in ("ADD", "SUB", "MUL", "DIV"):
        models.add(name, [x, Slot((2, 1, 8))], name.title(), fusedActivationFunction=RELU6)
    for name in ("DIV", "FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR"):
        models.add(f"{name} int32", [whole, ints(-7, 3, 5, -2, 9, 1, 4, -1)], "Div")
    models.add("RIGHT_SHIFT", [whole, ints(*range(8))])
    for name in ("LOGICAL_AND", "LOGICAL_OR"):
        models.add(name, [truths, Slot((8,), "bool")])
    models.add("LOGICAL_NOT", [truths])
    for name, operand in [
        ("MEAN", x),
        ("SUM", x),
        ("REDUCE_PROD", x),
        ("REDUCE_ANY", truths),
        ("REDUCE_ALL", truths),
    ]:
        models.add(name, [operand, ints(0, -2)], "Reducer")
    models.add("SELECT", [Slot((3,), "bool"), x, other], result=Slot())
    models.add("SELECT_V2", [Slot((8,), "bool"), x, other], result=Slot())
    models.add("CAST", [x], result=Slot((), "int32"))
    models.add("LEAKY_RELU", [x], "LeakyRelu", alpha=0.3)
    models.add("PRELU", [image, weights(1, 1, 4)])
    models.add("GELU", [x], "Gelu")
    models.add("GELU approximate", [x], "Gelu", approximate=True)
    models.add("SOFTMAX", [x], "Softmax", beta=0.7)
    models.add("L2_NORMALIZATION", [x], "L2Norm")
    models.add("L2_POOL_2D", [image], "Pool2D", filterHeight=3, filterWidth=2, **steps(2, 1))
    fields = {"radius": 1, "bias": 2.0, "alpha": 0.3, "beta": 0.75}
    models.add("LOCAL_RESPONSE_NORMALIZATION", [image], "LocalResponseNormalization", **fields)
    models.add("CUMSUM", [x, stored(1, "int32")], "Cumsum", exclusive=True, reverse=True)
    volume = [Slot((1, 4, 5, 6, 2)), weights(2, 3, 2, 2, 3), weights(3)]
    models.add("CONV_3D", volume, "Conv3D", strideD=2, **steps(1, 2))
    models.add(
        "BATCH_MATMUL", [Slot((2, 1, 8, 3)), Slot((4, 5, 8))], "BatchMatMul", adjX=True, adjY=True
    )
    models.add("RESHAPE by option", [x], "Reshape", newShape=[4, -1])
    models.add("SQUEEZE", [Slot((1, 3, 1))], "Squeeze", squeezeDims=[-1])
    models.add("EXPAND_DIMS", [x, ints(-1)])
    models.add("TILE", [x, ints(2, 3)])
    models.add("REVERSE_V2", [x, ints(1)])
    models.add("BROADCAST_TO", [x, ints(2, 3, 8)])
    ends = [ints(0, 0, 1), ints(0, 0, 3), ints(1, 1, 1)]
    models.add("STRIDED_SLICE masks", [image, *ends], "StridedSlice", ellipsisMask=1, newAxisMask=2)
    models.add("GATHER batched", [image, ints([5, 0, 1], [1, 1, 2])], "Gather", axis=2, batchDims=1)
    models.add("GATHER_ND", [image, ints([1, 5], [0, 2])])
    models.add("EMBEDDING_LOOKUP", [ints(2, 0, 2), x])
    models.add("SCATTER_ND", [ints([4], [0], [4]), x, ints(5, 8)])
    for kind in ("SUM", "MAX", "MIN"):
        models.add(f"UNSORTED_SEGMENT_{kind}", [x, ints(2, -1, 2), ints(4)])
    models.add("DYNAMIC_UPDATE_SLICE", [x, Slot((2, 3)), Slot((2,), "int32")])
    hot = [stored(100, "int32"), stored(2, "float32"), stored(-1, "float32")]
    models.add("ONE_HOT", [whole, *hot], "OneHot", Slot(), axis=1)

    def states(width):
        return Slot((2, width), is_variable=True), Slot((2, 4), is_variable=True)

    for full in (False, True):
        title = f"UNIDIRECTIONAL_SEQUENCE_LSTM {full}"
        models[title] = lstm(Slot((2, 6, 5)), weights, weights, states, Slot(), full=full)
    return models | dict(control_models())


def quantised_models(dtype, side=12, seed=0):
    rng, models = np.random.default_rng(seed), Models()
    middle = 128 if dtype == "uint8" else 0

    def grid(scale):
        return scale * rng.uniform(0.7, 1.4), middle + rng.integers(-30, 30)

    def activation(scale, shape=()):
        return Slot(shape, dtype, grid(scale))

    def kernel(shape, axis):
        if dtype == "uint8":
            return stored(random_values(rng, shape, dtype), grid=grid(0.004))
        values = np.maximum(random_values(rng, shape, dtype), -127)
        return stored(values, grid=(rng.uniform(0.002, 0.006, shape[axis]), 0, axis))

    def bias(weights, count):
        scales = np.float32(weights.grid[0]) * np.float32(image.grid[0])
        return stored(rng.integers(-3000, 3000, count), "int32", (scales, 0))

    image = activation(0.04, (2, side, side, 4))
    other, result = activation(0.02, (2, 1, side, 4)), activation(0.06)
    add_layers(models, image, kernel, bias, result)
    add_moves(models, image)
    for name in ("ADD", "SUB", "MUL"):
        models.add(name, [image, other], name.title(), result)
    models.add(
        "ADD stored",
        [image, stored(random_values(rng, 4, dtype), grid=grid(0.03))],
        "Add",
        result,
        fusedActivationFunction=RELU,
    )
    for name in ("RELU", "RELU6", "RELU_N1_TO_1", "HARD_SWISH", "QUANTIZE"):
        models.add(name, [image], result=result)
        models.add(f"{name} finer", [image], result=activation(0.013))
    models.add("HARD_SWISH narrow", [activation(0.008, image.shape)], result=activation(0.005))
    flipped = Slot(
        (), "int8" if middle else "uint8", (image.grid[0], image.grid[1] + 128 - 2 * middle)
    )
    models.add("QUANTIZE sign", [image], result=flipped)
    models.add("QUANTIZE floats", [Slot(image.shape)], result=result)
    models.add("DEQUANTIZE", [image], result=Slot())
    models.add("LEAKY_RELU", [image], "LeakyRelu", result, alpha=0.3)
    models.add(
        "PRELU", [image, stored(random_values(rng, 4, dtype), grid=grid(0.004))], result=result
    )
    models.add("MEAN", [image, ints(1, 2)], "Reducer", activation(0.005), keepDims=True)
    models.add("MEAN alike", [image, ints(2)], "Reducer")
    models.add("SUM", [image, ints(2)], "Reducer", activation(0.3))
    share = Slot((), dtype, (1 / 256, middle - 128))
    models.add("LOGISTIC", [image], result=share)
    models.add("TANH", [image], result=Slot((), dtype, (1 / 128, middle)))
    models.add("SOFTMAX", [image], "Softmax", share, beta=1.0)
    models.add("SOFTMAX wide", [activation(0.2, (side * 8, 100))], "Softmax", share, beta=0.7)
    if dtype == "int8":
        models.add("SQUARED_DIFFERENCE", [image, other], result=activation(0.1))
        models.add("BATCH_MATMUL", [image, other], "BatchMatMul", result, adjY=True)
        models.add("GELU", [image], "Gelu", result)
        models.add("ELU", [image], result=result)
    return models
