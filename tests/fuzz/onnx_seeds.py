"""Small ONNX models, which between them use most operators and their attributes."""

import json
import re
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import helper, numpy_helper

# In a line, f(2,n) stands for a new float input of that shape, as do i for int64, u for uint8 and
# b for bool. A number or a list in braces is an initialiser.
INPUT = re.compile(r"\b([fiub])\(([\w,]*)\)")
INITIALIZER = re.compile(r"\{(-?\d[-\d.,]*|\[[-\d.,\[\]]*\])\}")
TYPES = {"f": "float", "i": "int64", "u": "uint8", "b": "bool"}

UNARY = """Abs Acosh Bernoulli Ceil Celu Det Elu Erf Exp Gelu GlobalAveragePool GlobalLpPool
GlobalMaxPool HardSigmoid HardSwish Hardmax IsInf LogSoftmax MeanVarianceNormalization Mish NonZero
RandomNormalLike ReduceL2 ReduceLogSumExp ReduceMax ReduceProd Round Selu Shrink Sign Size Softplus
Swish"""
BINARY = "Add CastLike Div Equal Less MatMul Max Mean PRelu Pow Sum"
LINES = """
y = AffineGrid<align_corners=1>(f(1,2,3), {[1,1,2,2]})
y = ArgMax<axis=1, keepdims=0, select_last_index=1>(f(2,n))
y,k,v,z = Attention<is_causal=1, softcap=2.0, qk_matmul_output_mode=1>(f(1,2,2,2), f(1,1,2,2), f(1,1,2,2), b(2,3), f(1,1,1,2), f(1,1,1,2))
y = Attention<q_num_heads=2, kv_num_heads=1, scale=0.5>(f(1,n,4), f(1,2,2), f(1,2,2))
y = AveragePool<kernel_shape=[2,2], strides=[2,1], pads=[1,0,0,1], dilations=[1,2], ceil_mode=1, count_include_pad=1>(f(1,1,n,4))
y,m,v = BatchNormalization<training_mode=1>(f(n,2), f(2), f(2), f(2), f(2))
y = BitCast<to=3>(u(n))
y = BitShift<direction="LEFT">(u(n), u(n))
y = BlackmanWindow<periodic=0, output_datatype=11>({5})
y = Cast<to=10>(i(n))
y = CenterCropPad<axes=[1,0]>(f(n,3), {[5,2]})
y = Clip(f(n), {0.5}, {1.5})
y = Col2Im<strides=[1,1], pads=[0,0,0,0], dilations=[1,1]>(f(1,4,4), {[3,3]}, {[2,2]})
y = Compress<axis=0>(f(3,2), b(3))
y = Concat<axis=1>(f(2,n), f(2,3))
y = Constant<value_ints=[1,2]>()
y = ConstantOfShape<value=int32[1]{ 7 }>({[2,3]})
y = Conv<group=2, strides=[2,1], pads=[1,0,1,0], dilations=[1,2]>(f(1,2,n,4), f(2,1,2,2), f(2))
y = Conv<auto_pad="SAME_LOWER", strides=[2]>({[[[1.0,2.0,3.0]]]}, {[[[1.0,2.0]]]})
y = ConvInteger<pads=[1,1]>(u(1,1,3), u(1,1,2), u(), u())
y = ConvTranspose<strides=[3,2], dilations=[2,1], output_padding=[1,0], pads=[0,1,0,0], group=1>(f(1,1,2,n), f(1,2,2,2))
y = ConvTranspose<strides=[2], output_shape=[7]>(f(1,1,3), f(1,1,2))
y = CumSum<exclusive=1, reverse=1>(f(2,n), {1})
y = CumProd(i(n), {0})
y = DFT<inverse=1, onesided=1>(f(1,3,2), {4}, {1})
y = DeformConv<group=1, offset_group=1, strides=[1,1]>(f(1,1,3,3), f(1,1,2,2), f(1,8,2,2), f(1), f(1,4,2,2))
y = DepthToSpace<blocksize=2, mode="CRD">(f(1,4,n,1))
y = DequantizeLinear<axis=1, block_size=2>(u(1,4), f(1,2), u(1,2))
y,m = Dropout<seed=1>(f(n), {0.5}, {1})
y,s,z = DynamicQuantizeLinear(f(n))
y = Einsum<equation="...ij,jj->...i">(f(2,2,n), f(n,n))
y = Expand(f(n,1), {[2,1,3]})
y = EyeLike<k=1, dtype=7>(f(n,3))
y = Flatten<axis=1>(f(2,n,3))
y,h = GRU<hidden_size=1, linear_before_reset=1, layout=1>(f(2,n,1), f(1,3,1), f(1,3,1), f(1,6))
y = Gather<axis=1>(f(2,n), i(2))
y = GatherElements<axis=1>(f(2,n), i(2,2))
y = GatherND<batch_dims=1>(f(2,3,3), i(2,2))
y = Gemm<transA=1, alpha=2.0, beta=0.5>(f(n,2), f(n,3), f(3))
y = GridSample<mode="cubic", padding_mode="reflection", align_corners=1>(f(1,1,n,2), f(1,1,2,2))
y = GroupNormalization<num_groups=2>(f(1,4,n), f(4), f(4))
y = InstanceNormalization(f(1,2,n), f(2), f(2))
y = LRN<size=3>(f(1,n,2))
y,h,c = LSTM<hidden_size=1, direction="bidirectional", clip=1.0>(f(n,1,1), f(2,4,1), f(2,4,1), f(2,8), {[2]}, f(2,1,1), f(2,1,1), f(2,3))
y,m,s = LayerNormalization<axis=1, stash_type=1>(f(n,2), f(2), f(2))
y = LpNormalization<p=1, axis=0>(f(n,2))
y = LpPool<kernel_shape=[2], p=3, strides=[1]>(f(1,1,n))
y = MatMulInteger(u(2,n), u(n,2), u(2), u())
y,z = MaxPool<kernel_shape=[2,2], strides=[1,2], pads=[1,1,0,0], storage_order=1>(f(1,1,3,n))
y = MaxPool<kernel_shape=[2], strides=[2], pads=[1,1], dilations=[1]>({[[[1.0,2.0]]]})
y = MaxUnpool<kernel_shape=[2], strides=[2], pads=[0,0]>(f(1,1,2), i(1,1,2))
y = MelWeightMatrix({2}, {8}, {800}, {0.0}, {400.0})
y = Mod<fmod=1>(i(n), {-3})
y = Multinomial<sample_size=2>(f(1,n))
y = NegativeLogLikelihoodLoss<ignore_index=1>(f(n,3), i(n), f(3))
y = NonMaxSuppression<center_point_box=1>(f(1,n,4), f(1,1,n), {[2]}, {[0.5]})
y = OneHot<axis=0>(i(n), {3}, f(2))
y = Pad<mode="reflect">(f(n,3), {[1,2,-1,4]})
y = Pad<mode="wrap">(f(n,3), {[1,2]}, , {[0]})
y = Pad(f(2), {[1,2]}, {0.5})
y = QLinearConv(u(1,1,3), f(), u(), u(1,1,2), f(1), u(1), f(), u())
y = QLinearMatMul(u(2,2), f(), u(), u(2,2), f(), u(), f(), u())
q = Cast<to=3>({[[1],[2],[3]]}); w = DequantizeLinear<axis=0, block_size=2>(q, {[[1.0],[2.0]]}); y = MatMul(f(n,3), w)
y = com.microsoft.DynamicQuantizeLSTM<hidden_size=1>(f(n,1,2), u(1,2,4), u(1,1,4), f(1,8), , , , , f(1), u(1), f(1,4), u(1,4))
y = com.microsoft.DynamicQuantizeMatMul(f(n,2), u(2,3), f(3), u(3), f(3))
q = Cast<to=2>({[[1,2],[3,4]]}); z = Cast<to=2>({[[5],[6]]}); y = com.microsoft.GatherBlockQuantized<bits=4, block_size=2, gather_axis=0, quantize_axis=1>(q, i(n), f(2,2), z)
q = Cast<to=2>({[[1,2],[3,4]]}); z = Cast<to=2>({[5,6]}); y = com.microsoft.MatMulNBits<K=3, N=2, bits=4, block_size=2>(f(n,3), q, {[1.0,2.0,3.0,4.0]}, z, , f(2))
y,z = com.microsoft.QAttention<num_heads=2, unidirectional=1>(u(1,2,2), u(2,6), f(6), f(), f(6), i(1,3), u(), u(6), f(2,1,2,1,1))
y,z = com.microsoft.QEmbedLayerNormalization(i(1,n), i(1,n), u(3,2), u(3,2), u(2,2), u(2), u(2), i(1,n), f(), f(), f(), f(), f())
y = com.microsoft.QGemm<transB=1, alpha=0.5>(u(n,2), {0.5}, u(), u(3,2), f(3), u(3), i(3), {0.5}, u())
y = com.microsoft.QLinearAveragePool<kernel_shape=[2], channels_last=1>(u(1,3,2), {0.5}, u(), {0.5}, u())
y = com.microsoft.QLinearConcat<axis=0>({0.5}, u(), u(n), {0.5}, u(), u(2), f(), u())
y = com.microsoft.QLinearSoftmax<axis=1, opset=13>(u(n,2), {0.5}, u(), {0.5}, u())
y = QuantizeLinear<axis=0, output_dtype=3>(f(2,n), f(2))
y = RMSNormalization<axis=-1>(f(n,2), f(2))
y = RNN<activations=["Affine"], activation_alpha=[0.5]>(f(n,1,1), f(1,2,1), f(1,2,2))
y = RandomUniform<shape=[2,2], seed=1.0, dtype=11>()
y = Range({1}, {9}, {2})
y = Range({1.0}, {-2.0}, {-0.5})
y = ReduceMean<keepdims=0>(f(2,n), {[-1]})
y = Reshape<allowzero=0>(f(2,n,2), {[0,-1]})
y = Resize<mode="cubic", antialias=1, exclude_outside=1, axes=[1]>(f(1,4), , {[0.5]})
y = Resize<keep_aspect_ratio_policy="not_larger", nearest_mode="ceil">(f(2,3), , , {[3,5]})
y = Resize<mode="linear", coordinate_transformation_mode="tf_crop_and_resize">(f(n), {[0.25,1.5]}, , {[3]})
y = ReverseSequence<time_axis=1, batch_axis=0>(f(2,n), i(2))
y = RoiAlign<output_height=2, output_width=1, sampling_ratio=2>(f(1,1,3,n), f(1,4), i(1))
y = RotaryEmbedding<interleaved=1, rotary_embedding_dim=2, num_heads=1>(f(1,2,4), f(3,1), f(3,1), i(1,2))
y = STFT<onesided=1>(f(1,6,1), {2}, f(4), {4})
y = ScatterElements<axis=1, reduction="mul">(f(2,n), i(2,2), f(2,2))
y = ScatterND<reduction="max">(f(n,2), i(2,1), f(2,2))
y = Slice(f(n,5), {[-1,1]}, {[-9,4]}, {[0,1]}, {[-2,2]})
y = Slice(f(n), i(1), {[3]})
y,z = SoftmaxCrossEntropyLoss<reduction="sum">(f(2,3,n), i(2,n))
y = SpaceToDepth<blocksize=2>(f(1,1,2,n))
y,z = Split<axis=0, num_outputs=2>(f(n))
y,z = Split(f(5), {[2,3]})
y = Squeeze(f(1,n), {[0]})
y = TensorScatter<axis=1, mode="circular">(f(1,n,1), f(1,2,1), i(1))
y = Tile(f(n,2), {[2,3]})
y,z = TopK<axis=0, largest=0>(f(n), {[2]})
y = Transpose<perm=[1,2,0]>(f(2,n,1))
y = Trilu<upper=0>(f(n,3), {1})
y,j,k,c = Unique<axis=0, sorted=0>(f(n,2))
y = Unsqueeze(f(n), {[0,-1]})
y = Where(b(n), i(n), {1})
s = Shape<start=1>(f(2,n,m)); p = Mul(s, s); q = Div(p, {[2,-3]}); r = Abs(q); y = ConstantOfShape(r)
s = Size(f(n)); c = Cast<to=1>(s); k = Constant<value_float=0.5>(); h = Mul(c, k); y = Range(k, h, k)
s = SplitToSequence<axis=0>(f(5), {2}); t = SequenceErase(s, {1}); r = SequenceInsert(t, f(n), {0}); y = ConcatFromSequence<axis=0>(r)
s = SequenceConstruct(f(2), f(n)); t = SequenceMap<body=g (a) => (r) { r = Neg(a) }>(s); y = SequenceAt(t, {-1})
o = Optional(f(2)); c = OptionalHasElement(o); y = If<then_branch=p () => (r) { r = OptionalGetElement(o) }, else_branch=q () => (r) { r = Neg({1.0}) }>(c)
y = If<then_branch=p () => (r) { r = Neg(f(n)) }, else_branch=q () => (r) { r = Abs(f(n)) }>(b())
y,z = Loop<body=g (t, c, a) => (d, e, r) { d = Identity(c) e = Add(a, a) r = Neg(t) }>({3}, , f(n))
y,z = Loop<body=g (t, c, a) => (d, e, r) { d = Less(a, {9.0}) e = Add(a, a) r = Neg(a) }>({3}, b(), f())
y = Loop<body=g (t, c, a) => (d, e) { d = Identity(c) e = Concat<axis=0>(a, a) }>({2}, , f(n))
y = Loop<body=g (t, c, a) => (d, e) { d = Less(a, {9.0}) e = Add(a, a) }>(i(), b(), f())
y,z = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_output_directions=[1], body=g (a, x) => (e, r) { e = Add(a, x) r = Neg(e) }>(f(2), f(2,n))
y = local.Twice<slope=0.5>(f(n))
"""  # noqa: E501
FUNCTIONS = """
<domain: "local", opset_import: ["" : 26, "local" : 1]>
Twice <slope> (a) => (c) { b = LeakyRelu<alpha: float = @slope>(a) c = Add(b, b) }
"""


def model_of(line: str, functions: str = "") -> onnx.ModelProto:
    """The results of the line's last statement are the outputs."""
    inputs, initializers = [], []

    def declare(match: re.Match[str]) -> str:
        shape = f"[{match[2]}]" if match[2] else ""
        inputs.append(f"{TYPES[match[1]]}{shape} x{len(inputs)}")
        return inputs[-1].split()[-1]

    def initialize(match: re.Match[str]) -> str:
        value = np.array(json.loads(match[1]), "float32" if "." in match[1] else "int64")
        initializers.append(numpy_helper.from_array(value, f"w{len(initializers)}"))
        return initializers[-1].name

    nodes = INITIALIZER.sub(initialize, INPUT.sub(declare, line)).split(";")
    header = '<ir_version: 10, opset_import: ["" : 26, "local" : 1, "com.microsoft" : 1]>'
    signature = f"({', '.join(inputs)}) => ({nodes[-1].split('=')[0]})"
    model = onnx.parser.parse_model(f"{header} m {signature} {{ {' '.join(nodes)} }} {functions}")
    model.graph.initializer.extend(initializers)
    return model


def sparse_model(shape: list[int]) -> bytes:
    model = model_of("y = Neg(w)")
    parts = numpy_helper.from_array(np.float32([5]), "w"), numpy_helper.from_array(np.array([1]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, shape))
    return model.SerializeToString()


def external_model() -> bytes:
    model = model_of("y = DequantizeLinear(w, f())")
    tensor = model.graph.initializer.add(name="w", dims=[3], data_type=onnx.TensorProto.INT4)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": "weights", "offset": "8", "length": "2"}.items():
        tensor.external_data.add(key=key, value=value)
    return model.SerializeToString()


def models() -> Iterator[bytes]:
    lines = [f"y = {name}(f(1,2,n,n))" for name in UNARY.split()]
    lines += [f"y = {name}(f(n,2), f(2))" for name in BINARY.split()]
    for line in lines + LINES.strip().splitlines():
        yield model_of(line, FUNCTIONS if "local." in line else "").SerializeToString()
    yield sparse_model([2, 3])
