/* Attention and its gradient, as the graphs that cuDNN knows to have fused kernels. It matches
   them step by step, so an equal graph in another order would find no engine. */
#ifndef CT_NO_CUDNN

/* An axis without a stride has length 1. */
static ct_lib_layout ct_lib_heads_layout(const ct_lib_attention *call, int operand, int64_t rows,
                                         int64_t columns) {
  const int64_t sizes[] = {call->batch, call->heads, rows}, *strides = call->strides[operand];
  ct_lib_layout layout = {4, {1, 1, 1, columns}, {0, 0, 0, 1}};
  int64_t reach = columns;
  int axis;
  for (axis = 2; axis >= 0; --axis) {
    if (strides[axis] != 0) layout.sizes[axis] = sizes[axis];
    layout.strides[axis] = strides[axis] != 0 ? strides[axis] : reach;
    if (reach < strides[axis] * sizes[axis]) reach = strides[axis] * sizes[axis];
  }
  return layout;
}

static ct_lib_tensor ct_lib_index(ct_lib_graph *graph, ct_lib_tensor x, int axis) {
  return ct_lib_pointwise(graph, CUDNN_POINTWISE_GEN_INDEX, axis, x, 0, 0,
                          ct_lib_passed(graph, CUDNN_DATA_INT32, x.layout));
}

static ct_lib_tensor ct_lib_mask(ct_lib_graph *graph, const ct_lib_attention *call,
                                 ct_lib_tensor scores) {
  ct_lib_tensor query, key, is_seen, hidden;
  if (!call->is_causal) return scores;
  query = ct_lib_index(graph, scores, 2);
  key = ct_lib_index(graph, scores, 3);
  is_seen = ct_lib_pointwise(graph, CUDNN_POINTWISE_CMP_GE, 0, query, key.descriptor, 0,
                             ct_lib_passed(graph, CUDNN_DATA_BOOLEAN, scores.layout));
  hidden = ct_lib_number(graph, -INFINITY);
  return ct_lib_pointwise(graph, CUDNN_POINTWISE_BINARY_SELECT, 0, scores, hidden.descriptor,
                          is_seen.descriptor, ct_lib_like(graph, scores));
}

/* What the two directions have in common. The keys are transposed. */
typedef struct {
  cudnnDataType_t type;
  ct_lib_tensor queries, keys, output, totals, scale, scores;
  ct_lib_layout values;
} ct_lib_scored;

static ct_lib_scored ct_lib_score(ct_lib_graph *graph, const ct_lib_attention *call) {
  const int64_t all[] = {call->batch, call->heads, call->queries, call->keys};
  const ct_lib_layout wide = ct_lib_dense(4, all);
  ct_lib_scored x;
  const int32_t bits = (int32_t)call->scale;
  float scale;
  memcpy(&scale, &bits, sizeof scale);
  x.type = ct_lib_cudnn_type(call->type);
  x.queries = ct_lib_given(graph, CT_LIB_QUERIES, x.type,
      ct_lib_heads_layout(call, CT_LIB_QUERIES, call->queries, call->depth));
  x.keys = ct_lib_given(graph, CT_LIB_KEYS, x.type,
      ct_lib_swapped(ct_lib_heads_layout(call, CT_LIB_KEYS, call->keys, call->depth)));
  x.values = ct_lib_heads_layout(call, CT_LIB_VALUES, call->keys, call->width);
  x.output = ct_lib_given(graph, CT_LIB_OUTPUT, x.type,
      ct_lib_heads_layout(call, CT_LIB_OUTPUT, call->queries, call->width));
  x.totals = ct_lib_given(graph, CT_LIB_TOTALS, CUDNN_DATA_FLOAT, ct_lib_with_last_size(wide, 1));
  x.scale = ct_lib_number(graph, scale);
  x.scores = ct_lib_matmul(graph, x.queries, x.keys, ct_lib_passed(graph, CUDNN_DATA_FLOAT, wide));
  x.scores = ct_lib_binary(graph, CUDNN_POINTWISE_MUL, x.scores, x.scale);
  if (call->has_mask) {
    const ct_lib_layout added = ct_lib_heads_layout(call, CT_LIB_ADDED, call->queries, call->keys);
    x.scores = ct_lib_binary(graph, CUDNN_POINTWISE_ADD, x.scores,
                             ct_lib_given(graph, CT_LIB_ADDED, CUDNN_DATA_FLOAT, added));
  }
  return x;
}

static void ct_lib_describe_attention(ct_lib_graph *graph, const ct_lib_attention *call) {
  const ct_lib_scored x = ct_lib_score(graph, call);
  const ct_lib_tensor scores = ct_lib_mask(graph, call, x.scores);
  const ct_lib_tensor peak = ct_lib_reduce_rows(graph, CUDNN_REDUCE_TENSOR_MAX, scores);
  const ct_lib_tensor shares = ct_lib_unary(graph, CUDNN_POINTWISE_EXP,
                                            ct_lib_binary(graph, CUDNN_POINTWISE_SUB, scores, peak));
  const ct_lib_tensor total = ct_lib_reduce_rows(graph, CUDNN_REDUCE_TENSOR_ADD, shares);
  const ct_lib_tensor logarithm = ct_lib_unary(graph, CUDNN_POINTWISE_LOG, total);
  ct_lib_tensor weights;
  ct_lib_pointwise(graph, CUDNN_POINTWISE_ADD, 0, peak, logarithm.descriptor, 0, x.totals);
  weights = ct_lib_pointwise(graph, CUDNN_POINTWISE_DIV, 0, shares, total.descriptor, 0,
                             ct_lib_passed(graph, x.type, scores.layout));
  ct_lib_matmul(graph, weights, ct_lib_given(graph, CT_LIB_VALUES, x.type, x.values), x.output);
}

/* The gradient of the keys or the values: `wide` transposed, times `narrow`. */
static void ct_lib_per_key(ct_lib_graph *graph, const ct_lib_attention *call, ct_lib_tensor wide,
                           ct_lib_tensor narrow, int operand) {
  const cudnnDataType_t type = ct_lib_cudnn_type(call->type);
  const ct_lib_layout layout = ct_lib_heads_layout(call, operand, call->keys, narrow.layout.sizes[3]);
  const ct_lib_tensor left = ct_lib_transpose(graph, wide, type);
  ct_lib_matmul(graph, left, narrow, ct_lib_given(graph, operand, type, layout));
}

static void ct_lib_describe_attention_gradient(ct_lib_graph *graph, const ct_lib_attention *call) {
  const ct_lib_scored x = ct_lib_score(graph, call);
  const ct_lib_tensor seed = ct_lib_given(graph, CT_LIB_OUTPUT_GRADIENT, x.type,
      ct_lib_heads_layout(call, CT_LIB_OUTPUT_GRADIENT, call->queries, call->width));
  const ct_lib_tensor values = ct_lib_given(graph, CT_LIB_VALUES, x.type, ct_lib_swapped(x.values));
  const ct_lib_tensor result = ct_lib_given(graph, CT_LIB_QUERY_GRADIENT, x.type,
      ct_lib_heads_layout(call, CT_LIB_QUERY_GRADIENT, call->queries, call->depth));
  const ct_lib_tensor sum = ct_lib_reduce_rows(
      graph, CUDNN_REDUCE_TENSOR_ADD, ct_lib_binary(graph, CUDNN_POINTWISE_MUL, seed, x.output));
  const ct_lib_tensor one = ct_lib_number(graph, 1);
  const ct_lib_tensor mean = ct_lib_pointwise(graph, CUDNN_POINTWISE_MUL, 0, sum, one.descriptor, 0,
                                              ct_lib_scratch(graph, sum.layout));
  const ct_lib_tensor weights = ct_lib_unary(graph, CUDNN_POINTWISE_EXP,
      ct_lib_mask(graph, call, ct_lib_binary(graph, CUDNN_POINTWISE_SUB, x.scores, x.totals)));
  ct_lib_tensor slopes, keys;
  ct_lib_per_key(graph, call, weights, seed, CT_LIB_VALUE_GRADIENT);
  slopes = ct_lib_matmul(graph, seed, values, ct_lib_like(graph, weights));
  slopes = ct_lib_binary(graph, CUDNN_POINTWISE_SUB, slopes, mean);
  slopes = ct_lib_binary(graph, CUDNN_POINTWISE_MUL, slopes, weights);
  slopes = ct_lib_binary(graph, CUDNN_POINTWISE_MUL, slopes, x.scale);
  ct_lib_per_key(graph, call, slopes, x.queries, CT_LIB_KEY_GRADIENT);
  keys = ct_lib_transpose(graph, x.keys, CUDNN_DATA_FLOAT);
  ct_lib_pointwise(graph, CUDNN_POINTWISE_IDENTITY, 0,
                   ct_lib_matmul(graph, slopes, keys, ct_lib_scratch(graph, ct_lib_dense(4, result.layout.sizes))),
                   0, 0, result);
}

static void ct_lib_attention_recipe(ct_lib_graph *graph, const void *given) {
  const ct_lib_attention *call = (const ct_lib_attention *)given;
  (call->kind == CT_LIB_ATTENTION ? ct_lib_describe_attention : ct_lib_describe_attention_gradient)(graph, call);
}

/* The limits are those that hold on every architecture. cuDNN does not always check them itself. */
static int ct_lib_attend(ct_libraries *libraries, const ct_lib_attention *call,
                         void *const *operands) {
  const ct_lib_wishes wishes = {0, -1};
  const int is_gradient = call->kind == CT_LIB_ATTENTION_GRADIENT;
  const int64_t most_features = is_gradient ? 128 : 256;
  /* The queries' gradient is summed with atomics. */
  if (call->type >= CT_LIB_FLOAT32 || (is_gradient && call->deterministic) || call->depth % 8 != 0 ||
      call->width % 8 != 0 || call->depth > most_features || call->width > most_features ||
      call->queries < 2 || call->keys < 2 || !ct_lib_is_size(call->batch * call->heads))
    return CT_DECLINED;
  return ct_lib_run_graph(libraries, call, sizeof *call, ct_lib_attention_recipe, wishes, operands);
}

#endif
