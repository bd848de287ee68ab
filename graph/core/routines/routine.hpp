#pragma once

// A routine is plain C for one item of a batch, which the interpreter compiles in and generated
// code quotes. One record holds all that Croton knows of it, as docs/architecture.md shows.
// Its file and its function have the record's name. The C may use these macros:
//
//   T, NAME(name)        the element type, and a name that is its own
//   WRAPPING             a type in which sums and products of T have no undefined overflow
//   BITS, WORD           signed integers: of the size of T, and of that size or at least 32 bits
//   IS_NAN(x)
//   BUILTIN(name)        a function of the C library that needs no header
//   SQRT(x), ABS(x)      for floats, as are the next two
//   EPSILON, SMALL       the gap after 1, and the square root of the smallest normal number
//   VECTOR, WIDTH        a vector of T and its length, after including vector.inc
//   LOAD(p), AT(p)       the vector at an address, to read and to write
//   HELPER               begins a function that not every routine which includes it calls
//   CT_INLINE            the same, always inlined: static sizes drop its dead code early
//   CT_UNROLLED          stands before a loop of constant length whose arrays belong in registers

#include "ir/build.hpp"

namespace croton::routines {

using Launcher = ir::GpuForm::Launcher;

using Macros = std::vector<std::pair<std::string_view, std::string>>;

/// The C of the file and of those that it includes, between the macros and their removal.
std::string source_of(const ir::SourceFile& c, DType dtype, const Macros& more = {});
std::string c_type(DType dtype);
std::string function_of(std::string_view name, DType dtype);
/// The files that `file` includes at any depth, and then itself.
std::vector<const ir::SourceFile*> with_includes(const ir::SourceFile& file);

/// Runs the node's routine on each item of its batch.
ir::Arrays evaluate(const ir::Evaluation& evaluation);
ir::Arrays evaluate_with(ir::RoutineFunction function, const ir::Evaluation& evaluation,
                         const Size& scratch_bytes = 0);
/// What its C gets as `n`.
Shape numbers_of(const ir::Node& node);

/// Fills in what all routines have in common.
constexpr ir::Primitive primitive(ir::Primitive record) {
  record.op = ir::Op::routine;
  record.evaluate = evaluate;
  if (record.batch == nullptr) record.batch = ir::batch_by_shifting_axes;
  return record;
}

/// A routine's results, in the types that its signature gives.
Tensors call(const ir::Primitive& routine, const Tensors& inputs, ir::Typed options = {});

inline int batch_rank_of(const ir::Node& node) {
  const auto own = node.primitive->routine.batch_rank;
  return own != nullptr ? own(node) : node.primitive->signature.batch_rank(node.inputs[0]);
}
/// The node's attributes, as its C gets them.
inline const std::vector<std::int64_t>& options_of(const ir::Node& node) {
  return node.attributes.typed.fields().integers;
}
/// The bytes that so many elements of the node's first input take.
inline Size bytes_of(const ir::Node& node, const Size& elements) {
  return elements * itemsize(node.inputs[0].dtype());
}
Size scratch_bytes_of(const ir::Node& node);

/// `x` in a type that routines take: halves as float32 and bools as uint8.
Tensor widened(const Tensor& x);

}  // namespace croton::routines
