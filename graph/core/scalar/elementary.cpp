// Trigonometric and hyperbolic functions, and the rest of the C maths library.

#include <cmath>
#include <numbers>

#include "scalar/integers.hpp"
#include "special/coefficients.hpp"

namespace croton::ir {
namespace {

using special::is_wide;
using special::kInfinity;
using special::kNan;
using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::pi;
using In = const Tensors&;
using Out = const Tensor&;

/// Above this, exp(-x) is lost beside exp(x).
constexpr double kOneSided = 20;
/// Above this, 1 is lost beside x. Its square still fits a float32.
constexpr double kHuge = 0x1p60;

Tensor one_minus_square(const Tensor& x) { return elementwise("one_minus_square", {x}); }
Tensor hypot_slope(const Tensor& a, const Tensor& b) { return elementwise("hypot_slope", {a, b}); }

/// atan2 of operands that are not negative, and neither both zero nor both infinite.
Tensor first_quadrant_angle(const Tensor& y, const Tensor& x) {
  const Tensor steep = y > x;
  const Tensor t = where(steep, x, y) / where(steep, y, x);
  const Tensor square = t * t;
  const Tensor angle = t + t * square * special::kAtan(square);
  return where(steep, pi / 2 - angle, angle);
}

Tensor expand_atan2(In in) {
  const Tensor y = abs(in[0]);
  const Tensor x = abs(in[1]);
  const Tensor diagonal = where(y == 0, y, pi / 4);
  const Tensor angle = where(y == x, diagonal, first_quadrant_angle(y, x));
  return copysign(where(signbit(in[1]), pi - angle, angle), in[0]);
}

Tensor expand_asin(In in) {
  return copysign(first_quadrant_angle(abs(in[0]), sqrt(one_minus_square(in[0]))), in[0]);
}

Tensor expand_acos(In in) {
  const Tensor angle = first_quadrant_angle(sqrt(one_minus_square(in[0])), abs(in[0]));
  return where(in[0] < 0, pi - angle, angle);
}

// For a large x these two square exp(x / 2), because exp(x) overflows before they do.

Tensor expand_sinh(In in) {
  const Tensor x = abs(in[0]);
  const Tensor large = x > kOneSided;
  const Tensor excess = expm1(where(large, 0.5 * x, x));
  const Tensor power = excess + 1;
  return copysign(where(large, (0.5 * power) * power, 0.5 * (excess + excess / power)), in[0]);
}

Tensor expand_cosh(In in) {
  const Tensor x = abs(in[0]);
  const Tensor large = x > kOneSided;
  const Tensor power = exp(where(large, 0.5 * x, x));
  return where(large, (0.5 * power) * power, 0.5 * power + 0.5 / power);
}

/// log1p(excess), where `excess` tends to 2 x but may have overflowed on the way.
Tensor inverse_hyperbolic(const Tensor& x, const Tensor& excess) {
  const Tensor huge = x > kHuge;
  const Tensor logarithm = log1p(where(huge, x, excess));
  return where(huge, logarithm + ln2, logarithm);
}

Tensor expand_asinh(In in) {
  const Tensor x = abs(in[0]);
  const Tensor square = x * x;
  return copysign(inverse_hyperbolic(x, x + square / (1 + sqrt(1 + square))), in[0]);
}

Tensor expand_acosh(In in) {
  const Tensor t = where(in[0] < 1, kNan, in[0] - 1);
  return inverse_hyperbolic(t, t + sqrt(t * (t + 2)));
}

Tensor expand_atanh(In in) {
  const Tensor x = abs(in[0]);
  return copysign(0.5 * log1p(2 * x / (1 - x)), in[0]);
}

Tensor expand_hypot(In in) {
  // Scaling by a power of two is exact, and keeps the squares in range.
  const double limit = is_wide(in[0]) ? 0x1p500 : 0x1p50;
  const double factor = is_wide(in[0]) ? 0x1p700 : 0x1p90;
  const Tensor larger = maximum(abs(in[0]), abs(in[1]));
  const Tensor scale = where(larger > limit, 1 / factor,
                             where(larger < 1 / limit, factor, filled(type_of(larger), 1)));
  const Tensor a = in[0] * scale;
  const Tensor b = in[1] * scale;
  return where(isinf(in[0]) | isinf(in[1]), kInfinity, sqrt(a * a + b * b) / scale);
}

/// The numbers of a float type.
struct Grid {
  double epsilon;
  double smallest;
  double largest;
};

template <class Float, class Limits = std::numeric_limits<Float>>
constexpr Grid kGrid{Limits::epsilon(), Limits::denorm_min(), Limits::max()};

/// A value that rounds to the neighbour on `grid`.
Tensor next_after(In in, const Grid& grid) {
  const Tensor& from = in[0];
  const Tensor& toward = in[1];
  // A little over half a unit in the last place.
  const double nudge = grid.epsilon / 2 * (1 + 2 * grid.epsilon);
  // Small values are scaled up, or their nudge would be rounded as a subnormal.
  const Tensor scale = where(abs(from) < 1, 0x1p100, filled(type_of(from), 1));
  const Tensor scaled = from * scale;
  const Tensor step = maximum(abs(scaled) * nudge, grid.smallest * scale);
  const Tensor moved = (scaled + copysign(step, toward - from)) / scale;
  const Tensor finite = where(isinf(from), grid.largest, moved);
  const Tensor neighbour = where(from == 0, moved, copysign(finite, from));
  return where((from == toward) | isnan(toward), toward, neighbour);
}

Tensors next_after_partials(In /*in*/, Out /*out*/) { return {Operand(1), {}}; }

std::int64_t integer_fmod(Integers in) {
  if (in.dtype == uint64) return integers::remainder(in);
  return in.b == 0 || in.b == -1 ? 0 : in.a % in.b;
}

constexpr ScalarOp kRows[] = {
    {.name = "sin",
     .description = "The sine.",
     .real = {"@sin($0)", [](double a, double) { return std::sin(a); }},
     .partials = [](In in, Out) -> Tensors { return {cos(in[0])}; },
     .costly = true},
    {.name = "cos",
     .description = "The cosine.",
     .real = {"@cos($0)", [](double a, double) { return std::cos(a); }},
     .partials = [](In in, Out) -> Tensors { return {-sin(in[0])}; },
     .costly = true},
    {.name = "tan",
     .description = "The tangent.",
     .expand = [](In in) { return sin(in[0]) / cos(in[0]); },
     .partials = [](In, Out out) -> Tensors { return {1 + out * out}; },
     .costly = true},
    // A row of its own because the product rule would cancel near 0.
    {.name = "one_minus_square",
     .expand = [](In in) { return (1 - in[0]) * (1 + in[0]); },
     .partials = [](In in, Out) -> Tensors { return {-2 * in[0]}; }},
    {.name = "asin",
     .description = "The inverse sine.",
     .expand = expand_asin,
     .partials = [](In in, Out) -> Tensors { return {1 / sqrt(one_minus_square(in[0]))}; },
     .costly = true},
    {.name = "acos",
     .description = "The inverse cosine.",
     .expand = expand_acos,
     .partials = [](In in, Out) -> Tensors { return {-1 / sqrt(one_minus_square(in[0]))}; },
     .costly = true},
    {.name = "atan",
     .description = "The inverse tangent.",
     .expand = [](In in) { return copysign(first_quadrant_angle(abs(in[0]), Operand(1)), in[0]); },
     .partials = [](In in, Out) -> Tensors { return {1 / (1 + in[0] * in[0])}; },
     .costly = true},
    {.name = "atan2",
     .description = "The angle of the point (b, a).",
     .arity = 2,
     .expand = expand_atan2,
     .partials = [](In in, Out) -> Tensors {
       const Tensor radius = hypot(in[0], in[1]);
       return {in[1] / radius / radius, -in[0] / radius / radius};
     },
     .costly = true},
    {.name = "sinh",
     .description = "The hyperbolic sine.",
     .expand = expand_sinh,
     .partials = [](In in, Out) -> Tensors { return {cosh(in[0])}; },
     .costly = true},
    {.name = "cosh",
     .description = "The hyperbolic cosine.",
     .expand = expand_cosh,
     .partials = [](In in, Out) -> Tensors { return {sinh(in[0])}; },
     .costly = true},
    {.name = "asinh",
     .description = "The inverse hyperbolic sine.",
     .expand = expand_asinh,
     .partials = [](In in, Out) -> Tensors { return {1 / hypot(in[0], 1)}; },
     .costly = true},
    {.name = "acosh",
     .description = "The inverse hyperbolic cosine.",
     .expand = expand_acosh,
     .partials = [](In in, Out) -> Tensors { return {1 / sqrt(in[0] - 1) / sqrt(in[0] + 1)}; },
     .costly = true},
    {.name = "atanh",
     .description = "The inverse hyperbolic tangent.",
     .expand = expand_atanh,
     .partials = [](In in, Out) -> Tensors { return {1 / one_minus_square(in[0])}; },
     .costly = true},
    {.name = "hypot",
     .description = "sqrt(a * a + b * b), without overflow.",
     .arity = 2,
     .expand = expand_hypot,
     .partials = [](In in, Out) -> Tensors {
       return {hypot_slope(in[0], in[1]), hypot_slope(in[1], in[0])};
     },
     .commutes = true,
     .costly = true},
    // a / hypot(a, b), whose quotient rule would cancel. Like abs, hypot is flat at the origin.
    {.name = "hypot_slope",
     .arity = 2,
     .expand =
         [](In in) {
           const Tensor radius = hypot(in[0], in[1]);
           return where(radius == 0, 0, in[0] / radius);
         },
     .partials = [](In in, Out out) -> Tensors {
       const Tensor other = hypot_slope(in[1], in[0]);
       const Tensor turn = other / hypot(in[0], in[1]);
       return {other * turn, -out * turn};
     },
     .costly = true},

    // The rest must be exact at certain arguments, which a composition would not be.
    {.name = "log2",
     .description = "The logarithm to base 2.",
     .real = {"@log2($0)", [](double a, double) { return std::log2(a); }},
     .partials = [](In in, Out) -> Tensors { return {(1 / ln2) / in[0]}; },
     .costly = true},
    {.name = "log10",
     .description = "The logarithm to base 10.",
     .real = {"@log10($0)", [](double a, double) { return std::log10(a); }},
     .partials = [](In in, Out) -> Tensors { return {(1 / ln10) / in[0]}; },
     .costly = true},
    {.name = "exp2",
     .description = "2 ** x.",
     .real = {"@exp2($0)", [](double a, double) { return std::exp2(a); }},
     .partials = [](In, Out out) -> Tensors { return {ln2 * out}; },
     .costly = true},
    {.name = "cbrt",
     .description = "The cube root.",
     .real = {"@cbrt($0)", [](double a, double) { return std::cbrt(a); }},
     .partials = [](In, Out out) -> Tensors { return {(1.0 / 3) / (out * out)}; },
     .costly = true},
    {.name = "fmod",
     .description = "The remainder of a / b, with the sign of a.",
     .arity = 2,
     .real = {"@fmod($0, $1)", [](double a, double b) { return std::fmod(a, b); }},
     .integer = {"@fmod($0, $1)", integer_fmod},
     .partials = [](In in, Out out) -> Tensors {
       return {Operand(1), rint((out - in[0]) / in[1])};
     },
     .costly = true},
    {.name = "nextafter",
     .arity = 2,
     .expand = [](In in) { return next_after(in, is_wide(in[0]) ? kGrid<double> : kGrid<float>); },
     .partials = next_after_partials},
    // An expansion sees halves as float32, so their steps have rows of their own.
    {.name = "nextafter_float16",
     .arity = 2,
     .expand = [](In in) { return next_after(in, {0x1p-10, 0x1p-24, 0x1.ffcp15}); },
     .partials = next_after_partials},
    {.name = "nextafter_bfloat16",
     .arity = 2,
     .expand = [](In in) { return next_after(in, {0x1p-7, 0x1p-133, 0x1.fep127}); },
     .partials = next_after_partials},
};

}  // namespace

std::span<const ScalarOp> elementary_ops() { return kRows; }

}  // namespace croton::ir
