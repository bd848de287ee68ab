// Each version of cuDNN, as its difference from the one before. docs/cudnn.md gives the sources.

#include "editor.hpp"

namespace croton::cudnn {
namespace {

using enum Limit::Kind;
using Names = std::vector<std::string_view>;

Names forward() { return {"fwd"}; }
Names backward() { return {"bwd_filter", "bwd_data"}; }
Names every() { return {}; }

Configuration true_half() { return {"float16", "float16"}; }
Configuration pseudo_half() { return {"float16", "float32"}; }
Configuration pseudo_bfloat16() { return {"bfloat16", "float32"}; }
Configuration floats() { return {"float32", "float32"}; }
Configuration doubles() { return {"float64", "float64"}; }

Configuration unconfirmed(Configuration configuration) {
  configuration.confirmed = false;
  return configuration;
}

/// The limits of an FFT over tiles.
void limit_tiling(Editor& table, const Names& directions) {
  table.limit({directions, {"fft_tiling"}}, {{unit_stride},
                                             {padding_below_filter},
                                             {filter_at_most, {32}, 2},
                                             {filter_at_most, {16}, 3}});
}

void constants_of_version_5(Editor& table) {
  table.add_constants("cudnnBatchNormMode_t", "CUDNN_BATCHNORM_",
                      {{"PER_ACTIVATION", 0, "per-activation"}, {"SPATIAL", 1, "spatial"}});
  table.add_constants("cudnnConvolutionMode_t", "CUDNN_",
                      {{"CONVOLUTION", 0, "conv"}, {"CROSS_CORRELATION", 1, "cross"}});
  table.add_constants("cudnnDataType_t", "CUDNN_DATA_",
                      {{"FLOAT", 0, "float32"}, {"DOUBLE", 1, "float64"}, {"HALF", 2, "float16"}});
  table.add_constants("cudnnPoolingMode_t", "CUDNN_POOLING_",
                      {{"MAX", 0, "max"},
                       {"AVERAGE_COUNT_INCLUDE_PADDING", 1, "average_inc_pad"},
                       {"AVERAGE_COUNT_EXCLUDE_PADDING", 2, "average_exc_pad"}});
  table.add_constants("cudnnSoftmaxAlgorithm_t", "CUDNN_SOFTMAX_",
                      {{"FAST", 0, "fast"}, {"ACCURATE", 1, "accurate"}, {"LOG", 2, "log"}});
  table.add_constants("cudnnSoftmaxMode_t", "CUDNN_SOFTMAX_MODE_",
                      {{"INSTANCE", 0, "instance"}, {"CHANNEL", 1, "channel"}});
  table.add_algorithms("fwd", {{"IMPLICIT_GEMM", 0, "none"},
                               {"IMPLICIT_PRECOMP_GEMM", 1, "small"},
                               {"GEMM", 2, "large"},
                               {"DIRECT", 3},
                               {"FFT", 4, "fft"},
                               {"FFT_TILING", 5, "fft_tiling"},
                               {"WINOGRAD", 6, "winograd"},
                               {"WINOGRAD_NONFUSED", 7, "winograd_non_fused"}});
  table.add_algorithms("bwd_filter", {{"0", 0, "none"},
                                      {"1", 1, "deterministic"},
                                      {"FFT", 2, "fft"},
                                      {"3", 3, "small"},
                                      {"WINOGRAD_NONFUSED", 5, "winograd_non_fused"}});
  table.add_algorithms("bwd_data", {{"0", 0, "none"},
                                    {"1", 1, "deterministic"},
                                    {"FFT", 2, "fft"},
                                    {"FFT_TILING", 3, "fft_tiling"},
                                    {"WINOGRAD", 4, "winograd"},
                                    {"WINOGRAD_NONFUSED", 5, "winograd_non_fused"}});
}

/// Version 5.1.
void version_5(Editor& table) {
  constants_of_version_5(table);
  table.mark_nondeterministic({backward(), {"none", "small"}});

  table.allow({}, {pseudo_half(), floats()}, {2});
  table.allow({every(), {"none", "small", "large", "deterministic"}}, {doubles()}, {2});
  table.allow({forward(), {"small", "winograd_non_fused"}}, {true_half()}, {2});
  table.allow({every(), {"none", "small", "fft_tiling"}}, {pseudo_half(), floats(), doubles()},
              {3});
  table.allow({{"bwd_data"}, {"deterministic"}}, {pseudo_half(), floats(), doubles()}, {3});

  table.limit({every(), {"fft"}},
              {{unit_stride}, {padding_below_filter}, {padded_input_at_most, {256}}});
  limit_tiling(table, every());
  table.limit({every(), {"winograd"}}, {{unit_stride}, {square_filter, {3}}});
  table.limit({every(), {"winograd_non_fused"}}, {{unit_stride}, {square_filter, {3, 5}}});
  table.limit({forward(), {"winograd_non_fused"}}, {{square_filter, {3}, 0, "float16"}});
  // The backward limits are those of the same methods going forward.
  table.doubt({backward()});
  table.limit({}, {{undilated}});
}

void version_6(Editor& table) {
  table.add_constants("cudnnDataType_t", "CUDNN_DATA_",
                      {{"INT8", 3, "int8"}, {"INT32", 4, "int32"}});
  table.add_constants("cudnnPoolingMode_t", "CUDNN_POOLING_",
                      {{"MAX_DETERMINISTIC", 3, "max_deterministic"}});
  table.add_constants("cudnnReduceTensorOp_t", "CUDNN_REDUCE_TENSOR_",
                      {{"ADD", 0, "add"},
                       {"MUL", 1, "mul"},
                       {"MIN", 2, "minimum"},
                       {"MAX", 3, "maximum"},
                       {"AMAX", 4, "absmax"},
                       {"AVG", 5, "avg"},
                       {"NORM1", 6, "norm1"},
                       {"NORM2", 7, "norm2"}});

  const Editor::Rows tiled_filter{{"bwd_filter"}, {"fft_tiling"}};
  table.add_algorithms("bwd_filter", {{"WINOGRAD", 4}, {"FFT_TILING", 6, "fft_tiling"}});
  table.allow(tiled_filter, {pseudo_half(), floats()}, {2});
  limit_tiling(table, tiled_filter.directions);
  table.limit(tiled_filter, {{undilated}});
  table.doubt(tiled_filter);
  // This may hold only for filters with an axis of length 1.
  table.allow({every(), {"fft_tiling"}}, {unconfirmed(doubles())}, {2});

  // Dilation is new. Only "small", going forward, is known to lack it.
  table.lift({every(), {"none"}}, undilated);
  table.doubt({backward()}, {undilated});
  table.doubt({forward(), {"large", "fft", "fft_tiling", "winograd", "winograd_non_fused"}},
              {undilated});
}

void version_7(Editor& table) {
  table.add_constants(
      "cudnnDeterminism_t", "CUDNN_",
      {{"NON_DETERMINISTIC", 0, "non_deterministic"}, {"DETERMINISTIC", 1, "deterministic"}});
  table.add_constants("cudnnMathType_t", "CUDNN_",
                      {{"DEFAULT_MATH", 0, "non_tensor_op"}, {"TENSOR_OP_MATH", 1, "tensor_op"}});
}

/// Version 8.9, with the constants that version 7 gained along the way.
void version_8(Editor& table) {
  table.add_constants("cudnnBatchNormMode_t", "CUDNN_BATCHNORM_",
                      {{"SPATIAL_PERSISTENT", 2, "spatial_persistent"}});
  table.add_constants("cudnnDataType_t", "CUDNN_DATA_",
                      {{"INT8x4", 5, "int8x4"},
                       {"UINT8", 6, "uint8"},
                       {"UINT8x4", 7, "uint8x4"},
                       {"INT8x32", 8, "int8x32"},
                       {"BFLOAT16", 9, "bfloat16"},
                       {"INT64", 10, "int64"},
                       {"BOOLEAN", 11, "bool"},
                       {"FP8_E4M3", 12, "float8_e4m3"},
                       {"FP8_E5M2", 13, "float8_e5m2"},
                       {"FAST_FLOAT_FOR_FP8", 14, "fast_float_for_fp8"}});
  table.add_constants("cudnnMathType_t", "CUDNN_",
                      {{"TENSOR_OP_MATH_ALLOW_CONVERSION", 2, "tensor_op_allow_conversion"},
                       {"FMA_MATH", 3, "fma"}});
  table.add_constants("cudnnReduceTensorOp_t", "CUDNN_REDUCE_TENSOR_",
                      {{"MUL_NO_ZEROS", 8, "mul_no_zeros"}});

  // cuDNN has engines for these, but does not say which algorithms they serve.
  table.allow({}, {unconfirmed(pseudo_bfloat16())}, {2});
  table.allow({every(), {"none", "small", "deterministic"}}, {unconfirmed(pseudo_bfloat16())}, {3});
  table.allow({{"fwd", "bwd_data"}, {"fft_tiling"}}, {unconfirmed(pseudo_bfloat16())}, {3});
  table.allow({backward(), {"deterministic", "winograd_non_fused"}}, {unconfirmed(true_half())},
              {2});
  table.allow({{"bwd_filter"}, {"deterministic"}},
              {unconfirmed(pseudo_half()), unconfirmed(floats()), unconfirmed(doubles())}, {3});

  // What stays follows from the method: the stride of a transform, and Winograd's filters.
  table.doubt({}, {undilated, padding_below_filter, padded_input_at_most, filter_at_most});
}

/// Version 9.19.
void version_9(Editor& table) {
  table.add_constants("cudnnDataType_t", "CUDNN_DATA_",
                      {{"FP8_E8M0", 15, "float8_e8m0"},
                       {"FP4_E2M1", 16, "float4_e2m1"},
                       {"INT4", 17, "int4"},
                       {"UINT4", 18, "uint4"},
                       {"UINT32", 19, "uint32"},
                       {"COMPLEX_FP32", 20, "complex64"},
                       {"COMPLEX_FP64", 21, "complex128"}});
}

constexpr Version kVersions[] = {
    {5, version_5}, {6, version_6}, {7, version_7}, {8, version_8}, {9, version_9}};

}  // namespace

std::span<const Version> versions() { return kVersions; }

}  // namespace croton::cudnn
