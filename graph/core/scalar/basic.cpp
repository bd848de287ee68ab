// Arithmetic, comparisons, logic, rounding, and the transcendentals that the core itself needs.

#include <cmath>

#include "croton/operators.hpp"
#include "ir/coerce.hpp"
#include "scalar/integers.hpp"

namespace croton::ir {
namespace {

using integers::bits;
using integers::wrapped;
using Int = std::int64_t;
using In = const Tensors&;
using Out = const Tensor&;

Tensor number(double value) { return Operand(value); }

double real_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

double real_floor_divide(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double whole = std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return whole == 0 ? std::copysign(0.0, a / b) : whole;
}

Tensors product_partials(In in, Out /*out*/) { return {in[1], in[0]}; }

Tensors choice_partials(const Tensor& first_wins, const Tensor& second_wins, In in) {
  const auto share = [&](const Tensor& wins, const Tensor& loses) {
    return where(wins, 1.0, where(loses, 0.0, filled(type_of(in[0]), 0.5)));
  };
  return {share(first_wins, second_wins), share(second_wins, first_wins)};
}

Tensors power_partials(In in, Out out) {
  // x^0 is flat even at x = 0, and so is 0^p.
  const Tensor base = where((in[0] == 0) & (in[1] == 0), 1, in[0]);
  return {map(kMaskedChain, {in[1], elementwise("pow", {in[0], in[1] - 1})}),
          map(kMaskedChain, {out, elementwise("log", {base})})};
}

constexpr ScalarOp kRows[] = {
    // The next two have operands of several types, so their users treat them apart.
    {.name = "cast", .partials = [](In, Out) -> Tensors { return {number(1)}; }},
    {.name = "where",
     .arity = 3,
     .partials = [](In in, Out) -> Tensors { return {{}, in[0], ~in[0]}; },
     .selects = Zeros::masked},
    {.name = "add",
     .arity = 2,
     .real = {"$0 + $1", [](double a, double b) { return a + b; }},
     .integer = {"@add($0, $1)", [](Integers in) { return wrapped(bits(in.a) + bits(in.b)); }},
     .boolean = "$0 | $1",
     .partials = [](In, Out) -> Tensors { return {number(1), number(1)}; },
     .commutes = true},
    {.name = "subtract",
     .arity = 2,
     .real = {"$0 - $1", [](double a, double b) { return a - b; }},
     .integer = {"@subtract($0, $1)", [](Integers in) { return wrapped(bits(in.a) - bits(in.b)); }},
     .partials = [](In, Out) -> Tensors { return {number(1), number(-1)}; }},
    {.name = "negative",
     .real = {"-$0", [](double a, double) { return -a; }},
     .integer = {"@negative($0)", [](Integers in) { return wrapped(-bits(in.a)); }},
     .partials = [](In, Out) -> Tensors { return {number(-1)}; }},
    {.name = "multiply",
     .arity = 2,
     .real = {"$0 * $1", [](double a, double b) { return a * b; }},
     .integer = {"@multiply($0, $1)", [](Integers in) { return wrapped(bits(in.a) * bits(in.b)); }},
     .boolean = "$0 & $1",
     .partials = product_partials,
     .commutes = true},
    {.name = "chain",
     .arity = 2,
     .real = {"$0 * $1", [](double a, double b) { return a * b; }},
     .partials = product_partials,
     .commutes = true},
    {.name = "masked_chain",
     .arity = 2,
     .real = {"@select(($M)($0 == 0) | ($M)($1 == 0), @splat(0), $0 * $1)",
              [](double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }},
     .partials = product_partials,
     .selects = Zeros::masked,
     .commutes = true},
    {.name = "maximum",
     .description = "The larger, or NaN if either is.",
     .arity = 2,
     .real = {"@maximum($0, $1)", [](double a, double b) { return a > b || a != a ? a : b; }},
     .integer = {"@maximum($0, $1)", [](Integers in) { return integers::less(in) ? in.b : in.a; }},
     .boolean = "$0 | $1",
     .partials = [](In in, Out) { return choice_partials(in[0] > in[1], in[0] < in[1], in); },
     .selects = Zeros::unused,
     .commutes = true},
    {.name = "minimum",
     .description = "The smaller, or NaN if either is.",
     .arity = 2,
     .real = {"@minimum($0, $1)", [](double a, double b) { return a < b || a != a ? a : b; }},
     .integer = {"@minimum($0, $1)", [](Integers in) { return integers::less(in) ? in.a : in.b; }},
     .boolean = "$0 & $1",
     .partials = [](In in, Out) { return choice_partials(in[0]<in[1], in[0]> in[1], in); },
     .selects = Zeros::unused,
     .commutes = true},
    {.name = "relu",
     .real = {"@select(($M)($0 < 0), @splat(0), $0)",
              [](double a, double) { return a < 0 ? 0 : a; }},
     .integer = {"@maximum($0, @splat(0))",
                 [](Integers in) { return in.a < 0 && in.dtype != uint64 ? 0 : in.a; }},
     .boolean = "$0",
     .partials = [](In, Out out) -> Tensors { return {out > 0}; },
     .selects = Zeros::unused},
    {.name = "divide",
     .arity = 2,
     .real = {"$0 / $1", [](double a, double b) { return a / b; }},
     .partials = [](In in, Out out) -> Tensors { return {1 / in[1], -(out / in[1])}; },
     .costly = true},
    {.name = "floor_divide",
     .description = "a // b. An integer over zero gives 0.",
     .arity = 2,
     .real = {"@floor_divide($0, $1)", real_floor_divide},
     .integer = {"@floor_divide($0, $1)", integers::floor_divide},
     .costly = true},
    {.name = "remainder",
     .arity = 2,
     .real = {"@remainder($0, $1)", real_remainder},
     .integer = {"@remainder($0, $1)", integers::remainder},
     .partials = [](In in, Out) -> Tensors {
       return {number(1), -elementwise("floor_divide", in)};
     },
     .costly = true},
    {.name = "abs",
     .description = "The absolute value. Its slope at 0 is 0.",
     .real = {"@abs($0)", [](double a, double) { return std::fabs(a); }},
     .integer =
         {"@abs($0)",
          [](Integers in) { return in.a < 0 && in.dtype != uint64 ? wrapped(-bits(in.a)) : in.a; }},
     .boolean = "$0",
     .partials = [](In in, Out) -> Tensors { return {elementwise("sign", in)}; }},
    {.name = "sign",
     .description = "-1, 0 or 1, and NaN for NaN.",
     .real = {"@select(($M)($0 > 0), @splat(1), @select(($M)($0 < 0), @splat(-1), $0 + 0))",
              [](double a, double) { return a > 0 ? 1 : (a < 0 ? -1 : a + 0); }},
     .integer =
         {"@select(($M)($0 > 0), @splat(1), @select(($M)($0 == 0), $0, @negative(@splat(1))))",
          [](Integers in) -> Int { return in.a < 0 && in.dtype != uint64 ? -1 : in.a != 0; }}},
    // $0 is the slope of a length, and has no derivative for $1 where that is 0.
    {.name = "kink",
     .arity = 2,
     .expand = [](In in) { return in[0]; },
     .partials = [](In in, Out) -> Tensors {
       return {number(1), where(in[1] == 0, NAN, zeros_of(type_of(in[0])))};
     }},
    {.name = "copysign",
     .description = "The magnitude of a with the sign of b.",
     .arity = 2,
     .real = {"@copysign($0, $1)", [](double a, double b) { return std::copysign(a, b); }},
     .partials = [](In in, Out out) -> Tensors {
       return {elementwise("sign", {in[0]}) * elementwise("sign", {out}), {}};
     }},
    {.name = "pow",
     .description = "a ** b.",
     .arity = 2,
     .real = {"@pow($0, $1)", [](double a, double b) { return std::pow(a, b); }},
     .integer = {"@pow($0, $1)", integers::power},
     .partials = power_partials,
     .costly = true},
    {.name = "sqrt",
     .description = "The square root.",
     .real = {"@sqrt($0)", [](double a, double) { return std::sqrt(a); }},
     .partials = [](In, Out out) -> Tensors { return {0.5 / out}; },
     .costly = true},
    {.name = "exp",
     .description = "e ** x.",
     .real = {"@exp($0)", [](double a, double) { return std::exp(a); }},
     .partials = [](In, Out out) -> Tensors { return {out}; },
     .costly = true},
    {.name = "expm1",
     .description = "exp(x) - 1, accurate near 0.",
     .real = {"@expm1($0)", [](double a, double) { return std::expm1(a); }},
     .partials = [](In in, Out) -> Tensors { return {elementwise("exp", in)}; },
     .costly = true},
    {.name = "log",
     .description = "The natural logarithm.",
     .real = {"@log($0)", [](double a, double) { return std::log(a); }},
     .partials = [](In in, Out) -> Tensors { return {1 / in[0]}; },
     .costly = true},
    {.name = "log1p",
     .description = "log(1 + x), accurate near 0.",
     .real = {"@log1p($0)", [](double a, double) { return std::log1p(a); }},
     .partials = [](In in, Out) -> Tensors { return {1 / (1 + in[0])}; },
     .costly = true},
    {.name = "tanh",
     .description = "The hyperbolic tangent.",
     .real = {"@tanh($0)", [](double a, double) { return std::tanh(a); }},
     .partials = [](In in, Out) -> Tensors { return {elementwise("tanh_slope", in)}; },
     .costly = true},
    // 1 - tanh(x)^2, without its cancellation in the tails.
    {.name = "tanh_slope",
     .expand =
         [](In in) {
           const Tensor decay = elementwise("exp", {-2 * elementwise("abs", in)});
           return 4 * decay / ((1 + decay) * (1 + decay));
         },
     .partials = [](In in, Out out) -> Tensors { return {-2 * elementwise("tanh", in) * out}; },
     .costly = true},
    {.name = "floor",
     .description = "Rounds down.",
     .real = {"@floor($0)", [](double a, double) { return std::floor(a); }},
     .integer = {"$0", [](Integers in) { return in.a; }},
     .boolean = "$0"},
    {.name = "ceil",
     .description = "Rounds up.",
     .real = {"@ceil($0)", [](double a, double) { return std::ceil(a); }},
     .integer = {"$0", [](Integers in) { return in.a; }},
     .boolean = "$0"},
    {.name = "trunc",
     .description = "Rounds toward 0.",
     .real = {"@trunc($0)", [](double a, double) { return std::trunc(a); }},
     .integer = {"$0", [](Integers in) { return in.a; }},
     .boolean = "$0"},
    {.name = "rint",
     .description = "Rounds to a whole float, with halves to the even one.",
     .real = {"@rint($0)", [](double a, double) { return std::nearbyint(a); }}},
    {.name = "stop_gradient",
     .real = {"$0", [](double a, double) { return a; }},
     .integer = {"$0", [](Integers in) { return in.a; }},
     .boolean = "$0"},
    {.name = "equal",
     .arity = 2,
     .real = {"($M)($0 == $1)", [](double a, double b) -> double { return a == b; }},
     .integer = {"($M)($0 == $1)", [](Integers in) -> Int { return in.a == in.b; }},
     .boolean = "($M)($0 == $1)",
     .gives_bool = true,
     .commutes = true},
    {.name = "not_equal",
     .arity = 2,
     .real = {"($M)($0 != $1)", [](double a, double b) -> double { return a != b; }},
     .integer = {"($M)($0 != $1)", [](Integers in) -> Int { return in.a != in.b; }},
     .boolean = "$0 ^ $1",
     .gives_bool = true,
     .commutes = true},
    {.name = "less",
     .arity = 2,
     .real = {"($M)($0 < $1)", [](double a, double b) -> double { return a < b; }},
     .integer = {"($M)($0 < $1)", integers::less},
     .gives_bool = true},
    {.name = "less_equal",
     .arity = 2,
     .real = {"($M)($0 <= $1)", [](double a, double b) -> double { return a <= b; }},
     .integer = {"($M)($0 <= $1)",
                 [](Integers in) { return in.a == in.b ? 1 : integers::less(in); }},
     .gives_bool = true},
    {.name = "bitwise_and",
     .arity = 2,
     .integer = {"$0 & $1", [](Integers in) { return in.a & in.b; }},
     .boolean = "$0 & $1",
     .commutes = true},
    {.name = "bitwise_or",
     .arity = 2,
     .integer = {"$0 | $1", [](Integers in) { return in.a | in.b; }},
     .boolean = "$0 | $1",
     .commutes = true},
    {.name = "bitwise_xor",
     .arity = 2,
     .integer = {"$0 ^ $1", [](Integers in) { return in.a ^ in.b; }},
     .boolean = "$0 ^ $1",
     .commutes = true},
    {.name = "bitwise_invert",
     .integer = {"~$0", [](Integers in) { return in.dtype == bool_ ? 1 - in.a : ~in.a; }},
     .boolean = "($M)($0 == 0)"},
    {.name = "shift_left", .arity = 2, .integer = {"@shift_left($0, $1)", integers::shift_left}},
    {.name = "shift_right", .arity = 2, .integer = {"@shift_right($0, $1)", integers::shift_right}},
    // For int32: $0 * $1 / 2^(31 + $2), rounded after each power as TFLite's kernels do.
    {.name = "rescale", .arity = 3, .integer = {"@rescale($0, $1, $2)", integers::rescale}},
    {.name = "philox",
     .arity = 3,
     .integer = {"@philox($0, $1, $2)", integers::philox},
     .costly = true},
};

consteval const ScalarOp& row(std::string_view name) {
  return *std::ranges::find(kRows, name, &ScalarOp::name);
}

}  // namespace

std::span<const ScalarOp> basic_ops() { return kRows; }

constinit const ScalarOp& kCast = row("cast");
constinit const ScalarOp& kWhere = row("where");
constinit const ScalarOp& kAdd = row("add");
constinit const ScalarOp& kSubtract = row("subtract");
constinit const ScalarOp& kNegative = row("negative");
constinit const ScalarOp& kMultiply = row("multiply");
constinit const ScalarOp& kMaximum = row("maximum");
constinit const ScalarOp& kMinimum = row("minimum");
constinit const ScalarOp& kChain = row("chain");
constinit const ScalarOp& kMaskedChain = row("masked_chain");

}  // namespace croton::ir
