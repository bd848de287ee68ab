/* Describing a graph of operations to cuDNN 9. The first failure sticks, and later steps do
   nothing, so a recipe reads as plain maths. */
#ifndef CT_NO_CUDNN

/* Before 9.10, masks hide scores with a finite number, and scratch memory must be cleared. */
enum { CT_LIB_OLDEST_GRAPHS = 91000, CT_LIB_ALIGNMENT = 16 };
enum { CT_LIB_MOST_DESCRIPTORS = 112, CT_LIB_MOST_OPERATIONS = 32, CT_LIB_MOST_BINDINGS = 16 };

/* Where a tensor is: in one of the call's operands, in the workspace, on the host as a number, or
   nowhere, since it passes from one operation to the next. */
enum { CT_LIB_IN_OPERAND, CT_LIB_IN_SCRATCH, CT_LIB_AS_NUMBER, CT_LIB_NOWHERE };

typedef struct {
  int64_t rank, sizes[5], strides[5];
} ct_lib_layout;

typedef struct {
  cudnnBackendDescriptor_t descriptor;
  ct_lib_layout layout;
} ct_lib_tensor;

typedef struct {
  int home;
  int64_t place; /* The operand's number, or the offset in the workspace. */
  float number;
} ct_lib_binding;

typedef struct {
  ct_libraries *libraries;
  int outcome;
  int descriptor_count, operation_count, binding_count;
  cudnnBackendDescriptor_t descriptors[CT_LIB_MOST_DESCRIPTORS];
  cudnnBackendDescriptor_t operations[CT_LIB_MOST_OPERATIONS];
  int64_t identifiers[CT_LIB_MOST_BINDINGS];
  ct_lib_binding bindings[CT_LIB_MOST_BINDINGS];
  /* The start of the workspace that the graph's own tensors take. */
  int64_t scratch_bytes;
} ct_lib_graph;

#define CT_LIB_DESCRIBE(graph, function, ...) \
  if ((graph)->outcome == CT_DONE)            \
  (graph)->outcome = ct_lib_outcome((graph)->libraries, #function, function(__VA_ARGS__))

static cudnnBackendDescriptor_t ct_lib_latest(const ct_lib_graph *graph) {
  return graph->outcome == CT_DONE ? graph->descriptors[graph->descriptor_count - 1] : 0;
}

/* The attributes that are set next belong to this descriptor, until ct_lib_end gives it. */
static void ct_lib_begin(ct_lib_graph *graph, cudnnBackendDescriptorType_t kind) {
  CT_LIB_DESCRIBE(graph, cudnnBackendCreateDescriptor, kind,
                  &graph->descriptors[graph->descriptor_count]);
  if (graph->outcome == CT_DONE) ++graph->descriptor_count;
}

static void ct_lib_set(ct_lib_graph *graph, cudnnBackendAttributeName_t name,
                       cudnnBackendAttributeType_t type, int64_t count, const void *values) {
  CT_LIB_DESCRIBE(graph, cudnnBackendSetAttribute, ct_lib_latest(graph), name, type, count, values);
}

static void ct_lib_set_enum(ct_lib_graph *graph, cudnnBackendAttributeName_t name,
                            cudnnBackendAttributeType_t type, int value) {
  ct_lib_set(graph, name, type, 1, &value);
}

static void ct_lib_set_integer(ct_lib_graph *graph, cudnnBackendAttributeName_t name, int64_t value) {
  ct_lib_set(graph, name, CUDNN_TYPE_INT64, 1, &value);
}

static void ct_lib_set_part(ct_lib_graph *graph, cudnnBackendAttributeName_t name,
                            cudnnBackendDescriptor_t part) {
  ct_lib_set(graph, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &part);
}

static cudnnBackendDescriptor_t ct_lib_end(ct_lib_graph *graph) {
  CT_LIB_DESCRIBE(graph, cudnnBackendFinalize, ct_lib_latest(graph));
  return ct_lib_latest(graph);
}

static void ct_lib_end_operation(ct_lib_graph *graph) {
  graph->operations[graph->operation_count++] = ct_lib_end(graph);
}

/* Destroys the descriptors that were made after the first `kept`. */
static void ct_lib_forget(ct_lib_graph *graph, int kept) {
  while (graph->descriptor_count > kept)
    cudnnBackendDestroyDescriptor(graph->descriptors[--graph->descriptor_count]);
}

/* Tensors. */

static ct_lib_layout ct_lib_dense(int64_t rank, const int64_t *sizes) {
  ct_lib_layout layout = {rank, {0}, {0}};
  int64_t elements = 1, axis;
  for (axis = rank - 1; axis >= 0; elements *= sizes[axis--]) {
    layout.sizes[axis] = sizes[axis];
    layout.strides[axis] = elements;
  }
  return layout;
}

static ct_lib_layout ct_lib_with_last_size(ct_lib_layout layout, int64_t size) {
  layout.sizes[layout.rank - 1] = size;
  return ct_lib_dense(layout.rank, layout.sizes);
}

static ct_lib_layout ct_lib_swapped(ct_lib_layout layout) {
  ct_lib_layout swapped = layout;
  int axis;
  for (axis = 0; axis < 2; ++axis) {
    swapped.sizes[layout.rank - 1 - axis] = layout.sizes[layout.rank - 2 + axis];
    swapped.strides[layout.rank - 1 - axis] = layout.strides[layout.rank - 2 + axis];
  }
  return swapped;
}

static ct_lib_tensor ct_lib_tensor_in(ct_lib_graph *graph, int home, int64_t place,
                                      cudnnDataType_t type, ct_lib_layout layout) {
  const int64_t identifier = graph->descriptor_count + 1;
  const char is_virtual = home == CT_LIB_NOWHERE, is_number = home == CT_LIB_AS_NUMBER;
  ct_lib_tensor tensor = {0, layout};
  if (!is_virtual) {
    const ct_lib_binding binding = {home, place, 0};
    graph->identifiers[graph->binding_count] = identifier;
    graph->bindings[graph->binding_count++] = binding;
  }
  ct_lib_begin(graph, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  ct_lib_set_enum(graph, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type);
  ct_lib_set(graph, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, layout.rank, layout.sizes);
  ct_lib_set(graph, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, layout.rank, layout.strides);
  ct_lib_set_integer(graph, CUDNN_ATTR_TENSOR_UNIQUE_ID, identifier);
  ct_lib_set_integer(graph, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CT_LIB_ALIGNMENT);
  ct_lib_set(graph, CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &is_virtual);
  ct_lib_set(graph, CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, 1, &is_number);
  tensor.descriptor = ct_lib_end(graph);
  return tensor;
}

static ct_lib_tensor ct_lib_given(ct_lib_graph *graph, int number, cudnnDataType_t type,
                                    ct_lib_layout layout) {
  return ct_lib_tensor_in(graph, CT_LIB_IN_OPERAND, number, type, layout);
}

static ct_lib_tensor ct_lib_passed(ct_lib_graph *graph, cudnnDataType_t type, ct_lib_layout layout) {
  return ct_lib_tensor_in(graph, CT_LIB_NOWHERE, 0, type, layout);
}

/* Dense floats. */
static ct_lib_tensor ct_lib_scratch(ct_lib_graph *graph, ct_lib_layout layout) {
  const int64_t offset = graph->scratch_bytes;
  graph->scratch_bytes += (4 * layout.sizes[0] * layout.strides[0] + 255) / 256 * 256;
  return ct_lib_tensor_in(graph, CT_LIB_IN_SCRATCH, offset, CUDNN_DATA_FLOAT, layout);
}

static ct_lib_tensor ct_lib_number(ct_lib_graph *graph, float value) {
  static const int64_t ones[] = {1, 1, 1, 1};
  const ct_lib_tensor tensor =
      ct_lib_tensor_in(graph, CT_LIB_AS_NUMBER, 0, CUDNN_DATA_FLOAT, ct_lib_dense(4, ones));
  graph->bindings[graph->binding_count - 1].number = value;
  return tensor;
}

/* Operations. Each gives its `result`. */

/* `others` has the second and third operands, or nulls. GEN_INDEX counts along `axis`. */
static ct_lib_tensor ct_lib_pointwise(ct_lib_graph *graph, cudnnPointwiseMode_t mode, int64_t axis,
                                      ct_lib_tensor first, cudnnBackendDescriptor_t second,
                                      cudnnBackendDescriptor_t third, ct_lib_tensor result) {
  cudnnBackendDescriptor_t how;
  ct_lib_begin(graph, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  ct_lib_set_enum(graph, CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode);
  ct_lib_set_enum(graph, CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE,
                  mode == CUDNN_POINTWISE_CMP_GE ? CUDNN_DATA_BOOLEAN : CUDNN_DATA_FLOAT);
  if (mode == CUDNN_POINTWISE_GEN_INDEX) ct_lib_set_integer(graph, CUDNN_ATTR_POINTWISE_AXIS, axis);
  how = ct_lib_end(graph);
  ct_lib_begin(graph, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  ct_lib_set_part(graph, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, how);
  ct_lib_set_part(graph, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, first.descriptor);
  if (second) ct_lib_set_part(graph, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, second);
  if (third) ct_lib_set_part(graph, CUDNN_ATTR_OPERATION_POINTWISE_TDESC, third);
  ct_lib_set_part(graph, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result.descriptor);
  ct_lib_end_operation(graph);
  return result;
}

/* Floats like `x`, that only pass on. */
static ct_lib_tensor ct_lib_like(ct_lib_graph *graph, ct_lib_tensor x) {
  return ct_lib_passed(graph, CUDNN_DATA_FLOAT, ct_lib_dense(x.layout.rank, x.layout.sizes));
}

static ct_lib_tensor ct_lib_unary(ct_lib_graph *graph, cudnnPointwiseMode_t mode, ct_lib_tensor x) {
  return ct_lib_pointwise(graph, mode, 0, x, 0, 0, ct_lib_like(graph, x));
}

static ct_lib_tensor ct_lib_binary(ct_lib_graph *graph, cudnnPointwiseMode_t mode, ct_lib_tensor x,
                                   ct_lib_tensor y) {
  return ct_lib_pointwise(graph, mode, 0, x, y.descriptor, 0, ct_lib_like(graph, x));
}

static ct_lib_tensor ct_lib_reduce(ct_lib_graph *graph, cudnnReduceTensorOp_t operation,
                                   ct_lib_tensor x, ct_lib_tensor result) {
  cudnnBackendDescriptor_t how;
  ct_lib_begin(graph, CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
  ct_lib_set_enum(graph, CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, operation);
  ct_lib_set_enum(graph, CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  how = ct_lib_end(graph);
  ct_lib_begin(graph, CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR);
  ct_lib_set_part(graph, CUDNN_ATTR_OPERATION_REDUCTION_DESC, how);
  ct_lib_set_part(graph, CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.descriptor);
  ct_lib_set_part(graph, CUDNN_ATTR_OPERATION_REDUCTION_YDESC, result.descriptor);
  ct_lib_end_operation(graph);
  return result;
}

static ct_lib_tensor ct_lib_reduce_rows(ct_lib_graph *graph, cudnnReduceTensorOp_t operation,
                                        ct_lib_tensor x) {
  return ct_lib_reduce(graph, operation, x,
                       ct_lib_passed(graph, CUDNN_DATA_FLOAT, ct_lib_with_last_size(x.layout, 1)));
}

static ct_lib_tensor ct_lib_matmul(ct_lib_graph *graph, ct_lib_tensor a, ct_lib_tensor b,
                                   ct_lib_tensor result) {
  cudnnBackendDescriptor_t how;
  ct_lib_begin(graph, CUDNN_BACKEND_MATMUL_DESCRIPTOR);
  ct_lib_set_enum(graph, CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  how = ct_lib_end(graph);
  ct_lib_begin(graph, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR);
  ct_lib_set_part(graph, CUDNN_ATTR_OPERATION_MATMUL_DESC, how);
  ct_lib_set_part(graph, CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.descriptor);
  ct_lib_set_part(graph, CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.descriptor);
  ct_lib_set_part(graph, CUDNN_ATTR_OPERATION_MATMUL_CDESC, result.descriptor);
  ct_lib_end_operation(graph);
  return result;
}

static ct_lib_tensor ct_lib_transpose(ct_lib_graph *graph, ct_lib_tensor x, cudnnDataType_t type) {
  const ct_lib_tensor result = ct_lib_passed(graph, type, ct_lib_swapped(x.layout));
  ct_lib_begin(graph, CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR);
  ct_lib_set_part(graph, CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.descriptor);
  ct_lib_set_part(graph, CUDNN_ATTR_OPERATION_RESHAPE_YDESC, result.descriptor);
  ct_lib_end_operation(graph);
  return result;
}

#endif
