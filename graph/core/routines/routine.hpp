#pragma once

// Routines are plain C, in routines/c, that the interpreter compiles in and generated code quotes.
// The file of a routine, its function and its primitive have one name. The C may use these macros:
//
//   T, NAME(name)        the element type, and a name that is its own
//   WRAPPING             a type in which sums and products of T have no undefined overflow
//   IS_NAN(x)
//   SQRT(x), ABS(x)      for floats, as are the next two
//   EPSILON, SMALL       the gap after 1, and the square root of the smallest normal number
//   VECTOR, WIDTH        a vector of T and its length, after including vector.inc
//   LOAD(p), AT(p)       the vector at an address, to read and to write
//   HELPER               begins a function that not every routine which includes it calls

#include "ir/build.hpp"

namespace croton::routines {

/// The C of the routine and of the files that it includes, between the macros and their removal.
std::string source_of(std::string_view name, DType dtype);
std::string function_of(std::string_view name, DType dtype);

/// Runs the node's routine on each item of its batch.
ir::Arrays evaluate(const ir::Evaluation& evaluation);

template <std::size_t Length>
struct Name {
  constexpr Name(const char (&name)[Length]) { std::copy_n(name, Length, text); }
  char text[Length]{};
};

inline Size no_scratch(const ir::Node& /*node*/) { return 0; }

template <Name Text, Size (*ScratchBytes)(const ir::Node&)>
inline constexpr ir::Routine kRoutine{[](DType dtype) { return source_of(Text.text, dtype); },
                                      [](DType dtype) { return function_of(Text.text, dtype); },
                                      ScratchBytes};

template <Name Text, Size (*ScratchBytes)(const ir::Node&) = no_scratch>
constexpr ir::Primitive primitive(Tensors (*reverse)(ir::Reverse&) = nullptr,
                                  Tensors (*batch)(const ir::Batch&) = ir::batch_by_shifting_axes) {
  return {.name = Text.text,
          .op = ir::Op::routine,
          .evaluate = evaluate,
          .reverse = reverse,
          .batch = batch,
          .routine = &kRoutine<Text, ScratchBytes>};
}

/// The bytes that so many elements of the node's first input take.
inline Size bytes_of(const ir::Node& node, const Size& elements) {
  return elements * itemsize(node.inputs[0].dtype());
}

/// A routine's results. The first input's last `item_rank` axes are one item, and the others the
/// batch, which all inputs share. `items` are the types of one item's results.
Tensors call(const ir::Primitive& primitive, const Tensors& inputs, int item_rank,
             std::vector<std::int64_t> integers, std::vector<ir::Type> items);

/// `x` in a type that routines take: halves as float32 and bools as uint8.
Tensor widened(const Tensor& x);

extern const ir::Primitive kCumsum, kAccumulate, kRecurrence, kArgsort, kTopK, kSearchSorted;

}  // namespace croton::routines
