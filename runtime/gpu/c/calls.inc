/* What the `library` service can be asked for. A call is one of these structs, as an array. */
enum {
  CT_LIB_PRODUCT,
  CT_LIB_CONVOLUTION,     /* Of an input and a filter. */
  CT_LIB_FILTER_GRADIENT, /* From the input and the output's gradient. */
  CT_LIB_DATA_GRADIENT,   /* From the output's gradient and the filter. */
  CT_LIB_POOLING
};
enum { CT_LIB_FLOAT16 = 9, CT_LIB_BFLOAT16, CT_LIB_FLOAT32, CT_LIB_FLOAT64 };

/* Strides count elements. That of an axis of length 1 may be anything. */
typedef struct {
  int64_t batch, row, column;
} ct_lib_strides;

typedef struct {
  int64_t kind, operand_type, result_type, tf32;
  int64_t batch, rows, columns, depth;
  ct_lib_strides a, b, result;
} ct_lib_product;

/* How to choose among a convolution's algorithms. A named one comes first, and the others only
   serve to say what would have worked. */
enum { CT_LIB_HEURISTIC, CT_LIB_TIMED, CT_LIB_NAMED };
enum { CT_LIB_MOST_ALGORITHMS = 8 };

/* `count` windows of `length` taps, along `size` elements with `padding` at both ends. */
typedef struct {
  int64_t size, count, length, padding, stride, dilation;
} ct_lib_axis;

/* A convolution or pooling of dense tensors, laid out as [batch, channels, 2 or 3 axes]. With
   `channels_last`, the second axis of every tensor, the filter's too, comes last in memory. */
typedef struct {
  int64_t kind, type, rank;
  int64_t batch, channels, filters, groups;
  ct_lib_axis axes[3];
  int64_t tf32, channels_last, deterministic, choice;
  int64_t workspace_limit; /* In bytes, or -1. */
  /* cuDNN's numbers, best first. Pooling has its mode here. */
  int64_t algorithm_count, algorithms[CT_LIB_MOST_ALGORITHMS];
} ct_lib_windows;
