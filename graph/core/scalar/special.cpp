// The special functions. graph/core/special has their longer expansions.

#include "croton/special.hpp"

#include <cmath>
#include <numbers>

#include "special/approximation.hpp"
#include "special/bessel.hpp"
#include "special/gamma.hpp"
#include "special/hypergeometric.hpp"
#include "special/incomplete.hpp"
#include "special/normal.hpp"
#include "special/normal_tails.hpp"

namespace croton::ir {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::ln2;
using std::numbers::sqrt2;
using traced::row;
using In = const Tensors&;
using Out = const Tensor&;

/// exp(-|x|), which cannot overflow.
Tensor decay(const Tensor& x) { return exp(copysign(x, -1)); }

/// a - b, but 0 for equal infinities.
Tensor gap(const Tensor& a, const Tensor& b) { return where((a == b) & isinf(a), 0, a - b); }

Tensor erf_slope(const Tensor& x) { return 2 * inv_sqrtpi * exp(-x * x); }
Tensor erfinv_slope(const Tensor& out) { return 0.5 / inv_sqrtpi * exp(out * out); }

Tensor times_logarithm(const Tensor& x, const Tensor& y, const Tensor& logarithm) {
  return where((x == 0) & ~isnan(y), 0, x * logarithm);
}
/// x / y, but 0 for 0 / 0. Elsewhere a zero x must keep its derivative.
Tensor guarded_ratio(const Tensor& x, const Tensor& y) {
  return where((x == 0) & (y == 0), 0, x / y);
}

template <const traced::Routine& kForward>
Tensors inverting(In in, Out out) {
  return special::implicit_partials(kForward, in, out);
}

constexpr ScalarOp kRows[] = {
    // Rows named *_slope are derivatives whose textbook forms cancel or overflow at higher orders.
    {.name = "sigmoid",
     .description = "1 / (1 + exp(-x)).",
     .expand =
         [](In in) {
           const Tensor small = decay(in[0]);
           return where(in[0] < 0, small, 1) / (1 + small);
         },
     .partials = [](In in, Out) -> Tensors { return {elementwise("sigmoid_slope", in)}; },
     .costly = true},
    {.name = "sigmoid_slope",
     .expand =
         [](In in) {
           const Tensor small = decay(in[0]);
           return small / square(1 + small);
         },
     .partials = [](In in, Out out) -> Tensors { return {out * tanh(-0.5 * in[0])}; },
     .costly = true},
    {.name = "logit",
     .description = "log(x / (1 - x)), the inverse of sigmoid.",
     .expand =
         [](In in) {
           const Tensor& p = in[0];
           return where(p < 0.25, log(p / (1 - p)), log1p((2 * p - 1) / (1 - p)));
         },
     .partials = [](In in, Out) -> Tensors { return {1 / (in[0] * (1 - in[0]))}; },
     .costly = true},
    {.name = "softplus",
     .expand = [](In in) { return maximum(in[0], 0) + log1p(decay(in[0])); },
     .partials = [](In in, Out) -> Tensors { return {sigmoid(in[0])}; },
     .costly = true},
    {.name = "log1mexp",
     .description = "log(1 - exp(x)), for x <= 0.",
     .expand = [](In in) { return where(in[0] > -ln2, log(-expm1(in[0])), log1p(-exp(in[0]))); },
     .partials = [](In in, Out) -> Tensors { return {elementwise("log1mexp_slope", in)}; },
     .costly = true},
    {.name = "log1mexp_slope",
     .expand = [](In in) { return where(in[0] > 0, special::kNan, -1 / expm1(abs(in[0]))); },
     .partials = [](In, Out out) -> Tensors { return {out * (1 - out)}; },
     .costly = true},
    {.name = "logaddexp",
     .description = "log(exp(a) + exp(b)).",
     .arity = 2,
     .expand = [](In in) { return maximum(in[0], in[1]) + log1p(decay(gap(in[0], in[1]))); },
     .partials = [](In in, Out) -> Tensors {
       const Tensor difference = gap(in[0], in[1]);
       return {sigmoid(difference), sigmoid(-difference)};
     },
     .commutes = true,
     .costly = true},
    {.name = "xlogy",
     .description = "a * log(b), but 0 where a is 0 and b is not NaN.",
     .arity = 2,
     .expand = [](In in) { return times_logarithm(in[0], in[1], log(in[1])); },
     .partials = [](In in, Out) -> Tensors { return {log(in[1]), guarded_ratio(in[0], in[1])}; },
     .costly = true},
    {.name = "xlog1py",
     .description = "a * log1p(b), but 0 where a is 0 and b is not NaN.",
     .arity = 2,
     .expand = [](In in) { return times_logarithm(in[0], in[1], log1p(in[1])); },
     .partials = [](In in, Out) -> Tensors {
       return {log1p(in[1]), guarded_ratio(in[0], 1 + in[1])};
     },
     .costly = true},

    {.name = "erf",
     .description = "The error function.",
     .real = {"@erf($0)", [](double a, double) { return std::erf(a); }},
     .partials = [](In in, Out) -> Tensors { return {erf_slope(in[0])}; },
     .costly = true},
    // exp($1 * $0^2). It is accurate if $1 is a power of two, and the caller keeps it in range.
    {.name = "exp_of_square",
     .arity = 2,
     .real = {"@exp_of_square($0, $1)",
              [](double x, double factor) {
                const double square = x * x;
                return std::exp(factor * square) * (1 + factor * std::fma(x, x, -square));
              }},
     .partials = [](In in, Out out) -> Tensors {
       return {2 * in[0] * in[1] * out, in[0] * in[0] * out};
     },
     .costly = true},
    {.name = "erfc",
     .description = "1 - erf(x).",
     .expand = special::expand_erfc,
     .partials = [](In in, Out) -> Tensors { return {-erf_slope(in[0])}; },
     .costly = true},
    {.name = "erfcx",
     .description = "exp(x * x) * erfc(x).",
     .expand = special::expand_erfcx,
     .partials = special::erfcx_partials,
     .costly = true},
    {.name = "erfc_ratio",
     .arity = 2,
     .expand = special::expand_erfc_ratio,
     .partials = special::erfc_ratio_partials,
     .costly = true},
    {.name = "erfinv",
     .description = "The inverse of erf.",
     .expand = special::expand_erfinv,
     .partials = [](In, Out out) -> Tensors { return {erfinv_slope(out)}; },
     .costly = true},
    {.name = "erfcinv",
     .description = "The inverse of erfc.",
     .expand = special::expand_erfcinv,
     .partials = [](In, Out out) -> Tensors { return {-erfinv_slope(out)}; },
     .costly = true},
    {.name = "ndtr",
     .description = "The distribution function of the standard normal.",
     .expand = special::expand_ndtr,
     .partials = [](In in, Out) -> Tensors {
       return {inv_sqrtpi / sqrt2 * exp(-0.5 * in[0] * in[0])};
     },
     .costly = true},
    {.name = "ndtri",
     .description = "The inverse of ndtr.",
     .expand = special::expand_ndtri,
     .partials = [](In, Out out) -> Tensors { return {sqrt2 / inv_sqrtpi * exp(0.5 * out * out)}; },
     .costly = true},
    {.name = "log_ndtr",
     .description = "log(ndtr(x)).",
     .expand = special::expand_log_ndtr,
     .partials = [](In in, Out) -> Tensors { return {elementwise("log_ndtr_slope", in)}; },
     .costly = true},
    {.name = "log_ndtr_slope",
     .expand = special::expand_inverse_mills,
     .partials = special::inverse_mills_partials,
     .costly = true},

    {.name = "gamma",
     .description = "The gamma function.",
     .real = {"@tgamma($0)", [](double a, double) { return std::tgamma(a); }},
     .partials = [](In in, Out out) -> Tensors { return {out * digamma(in[0])}; },
     .costly = true},
    {.name = "gammaln",
     .description = "log(abs(gamma(x))).",
     .expand = special::expand_gammaln,
     .partials = [](In in, Out) -> Tensors { return {digamma(in[0])}; },
     .costly = true},
    {.name = "digamma",
     .description = "The derivative of gammaln.",
     .expand = special::expand_digamma,
     .partials = [](In in, Out) -> Tensors { return {polygamma(1, in[0])}; },
     .costly = true},
    {.name = "polygamma",
     .description = "The derivative of digamma of order a, at b. NaN unless a is 0, 1, 2, ...",
     .arity = 2,
     .expand = special::expand_polygamma,
     .partials = special::polygamma_partials,
     .costly = true},
    {.name = "betaln",
     .description = "gammaln(a) + gammaln(b) - gammaln(a + b), without the cancellation.",
     .arity = 2,
     .expand = special::expand_betaln,
     .partials = special::betaln_partials,
     .commutes = true,
     .costly = true},

    // These need loops or branches. croton/higher_functions.hpp declares the public ones.
    row<special::kGammainc, 2>("gammainc"),
    row<special::kGammaincc, 2>("gammaincc"),
    row<special::kLogGammainc, 2>("log_gammainc"),
    row<special::kLogGammaincc, 2>("log_gammaincc"),
    row<special::kBetainc, 3>("betainc"),
    row<special::kBetaincc, 3>("betaincc"),
    row<special::kLogBetainc, 3>("log_betainc"),
    row<special::kLogBetaincc, 3>("log_betaincc"),
    row<special::kGammaincinv, 2>("gammaincinv", inverting<special::kGammainc>),
    row<special::kGammainccinv, 2>("gammainccinv", inverting<special::kGammaincc>),
    row<special::kBetaincinv, 3>("betaincinv", inverting<special::kBetainc>),
    row<special::kBetainccinv, 3>("betainccinv", inverting<special::kBetaincc>),
    row<special::kJv, 2>("jv"),
    row<special::kYv, 2>("yv"),
    row<special::kIv, 2>("iv"),
    row<special::kIve, 2>("ive"),
    row<special::kLogIv, 2>("log_iv"),
    row<special::kKv, 2>("kv"),
    row<special::kKve, 2>("kve"),
    row<special::kLogKv, 2>("log_kv"),
    row<special::kJ0, 1>("j0"),
    row<special::kJ1, 1>("j1"),
    row<special::kI0, 1>("i0"),
    row<special::kI1, 1>("i1"),
    row<special::kI0e, 1>("i0e"),
    row<special::kI1e, 1>("i1e"),
    row<special::kLogI0, 1>("log_i0"),
    row<special::kNdtriExp, 1>("ndtri_exp", special::ndtri_exp_partials),
    row<special::kOwensT, 2>("owens_t", special::owens_t_partials),
    row<special::kHyp2f1, 4>("hyp2f1"),
};

}  // namespace

std::span<const ScalarOp> special_ops() { return kRows; }

}  // namespace croton::ir
