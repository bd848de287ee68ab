/* What the `library` service can be asked for. A call is one of these structs, as an array.
   Its operands are what it reads, and then what it writes. */
enum {
  CT_LIB_PRODUCT,
  CT_LIB_CONVOLUTION,     /* Of an input and a filter. */
  CT_LIB_FILTER_GRADIENT, /* From the input and the output's gradient. */
  CT_LIB_DATA_GRADIENT,   /* From the output's gradient and the filter. */
  CT_LIB_POOLING,
  CT_LIB_ATTENTION,
  CT_LIB_ATTENTION_GRADIENT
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

/* Attention's operands. It has them up to the totals, and its gradient has all. */
enum {
  CT_LIB_QUERIES,
  CT_LIB_KEYS,
  CT_LIB_VALUES,
  CT_LIB_ADDED, /* To the scores, in float32. Where this is NaN, the result must be redone. */
  CT_LIB_FILL,  /* Only for generated kernels. */
  CT_LIB_OUTPUT,
  CT_LIB_TOTALS, /* The logarithm of each query's sum of exponentials, in float32. */
  CT_LIB_OUTPUT_GRADIENT,
  CT_LIB_QUERY_GRADIENT,
  CT_LIB_KEY_GRADIENT,
  CT_LIB_VALUE_GRADIENT,
  CT_LIB_ATTENTION_OPERANDS
};

/* Queries and keys have `depth` features, and values have `width`. */
typedef struct {
  int64_t kind, type, batch, heads, queries, keys, depth, width;
  int64_t is_causal, has_mask, deterministic;
  int64_t scale; /* The bits of a float. */
  /* By batch, head and position. 0 along an axis of length 1. */
  int64_t strides[CT_LIB_ATTENTION_OPERANDS][3];
} ct_lib_attention;

enum { CT_LIB_LONGEST_CALL = sizeof(ct_lib_attention) / sizeof(int64_t) };
