#pragma once

#include <span>

#include "ir/primitive.hpp"
#include "values/number.hpp"

namespace croton::ir {

/// The operands of an integer or bool operation. uint64 values come as their bits.
struct Integers {
  std::int64_t a = 0;
  std::int64_t b = 0;
  std::int64_t c = 0;
  DType dtype = int64;
};

/// One row of the table of elementwise operations. The operands all have one type.
///
/// In a C spelling, $0, $1 and $2 are the operands, which may be vectors, $M is the type of their
/// comparison, and @name is a function of codegen/support, or else of the C maths library.
struct ScalarOp {
  std::string_view name;
  /// Makes the row public: the build writes its C++ and Python functions, with this as their
  /// documentation. It calls one operand x, and two a and b.
  const char* description = nullptr;
  int arity = 1;
  /// Floats are evaluated in double and rounded.
  struct {
    const char* c = nullptr;
    double (*evaluate)(double a, double b) = nullptr;
  } real;
  /// Without this, integers are converted to floats.
  struct {
    const char* c = nullptr;
    std::int64_t (*evaluate)(Integers) = nullptr;
  } integer;
  /// For masks, if bools are allowed. They are evaluated as integers, any but 0 being true.
  const char* boolean = nullptr;
  /// In place of `real`: the value from other operations, for float32 or float64 operands.
  Tensor (*expand)(const Tensors& in) = nullptr;
  /// One derivative per operand: undefined for zero, and possibly a number or a bool. Null if all
  /// are zero.
  Tensors (*partials)(const Tensors& in, const Tensor& out) = nullptr;
  /// Set where zero derivatives mean that an operand was not chosen.
  Zeros selects = Zeros::none;
  bool gives_bool = false;
  bool commutes = false;
  /// Costs much more than a multiplication, so it is stored rather than computed twice.
  bool costly = false;
};

std::span<const ScalarOp> basic_ops();
std::span<const ScalarOp> elementary_ops();
std::span<const ScalarOp> special_ops();

/// Null for an unknown name.
const ScalarOp* find_scalar_op(std::string_view name);
const ScalarOp& scalar_op(std::string_view name);

// The rows that rules and passes speak of.
extern const ScalarOp& kCast;
extern const ScalarOp& kWhere;
extern const ScalarOp& kAdd;
extern const ScalarOp& kSubtract;
extern const ScalarOp& kNegative;
extern const ScalarOp& kMultiply;
extern const ScalarOp& kMaximum;
extern const ScalarOp& kMinimum;
/// A product in the chain rule: one by a constant zero may be dropped.
extern const ScalarOp& kChain;
/// A product in which zero beats infinity and NaN.
extern const ScalarOp& kMaskedChain;

runtime::Number evaluate(const ScalarOp& op, std::span<const runtime::Number> operands,
                         DType operand_type, DType result_type);
/// What a reduction by `op` gives for no elements.
runtime::Number identity_of(const ScalarOp& op, DType dtype);

}  // namespace croton::ir
