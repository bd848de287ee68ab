#include <cmath>
#include <numbers>

#include "host/made_once.hpp"
#include "rules/stabilize.hpp"

namespace croton::ir {

std::span<const Rule> stabilizing_rules() {
  return runtime::made_once([] {
    const Pattern x = Pattern::variable(0);
    const Pattern y = Pattern::variable(1);
    const Pattern test = Pattern::variable(2);
    const Pattern w = Pattern::variable(2);
    constexpr Operation exp{"exp"}, expm1{"expm1"}, log{"log"}, log1p{"log1p"},
        log1mexp{"log1mexp"}, logaddexp{"logaddexp"}, softplus{"softplus"}, sigmoid{"sigmoid"},
        tanh{"tanh"}, cosh{"cosh"}, erf{"erf"}, erfc{"erfc"}, ndtr{"ndtr"}, log_ndtr{"log_ndtr"},
        sin{"sin"}, cos{"cos"}, sqrt{"sqrt"}, pow{"pow"}, where{"where"}, less{"less"},
        tanh_slope{"tanh_slope"}, gamma{"gamma"}, gammaln{"gammaln"}, less_equal{"less_equal"};
    const Pattern x_unless_negative = x + where(less(x, 0), NAN, 0);
    constexpr double kLog2 = std::numbers::ln2;
    const auto log1p_tanh = [&](const Pattern& z) {
      // The first form cancels for a large z, and the second near 0.
      return where(less(z, 1), z - log(cosh(z)), kLog2 - softplus(-2 * z));
    };
    constexpr Fp kStable = Fp::stabilizing;
    constexpr Operation gammainc{"gammainc"}, gammaincc{"gammaincc"}, betainc{"betainc"},
        betaincc{"betaincc"}, log_gammainc{"log_gammainc"}, log_gammaincc{"log_gammaincc"},
        log_betainc{"log_betainc"}, log_betaincc{"log_betaincc"};
    return std::vector<Rule>{
        {"double-negation", -(-x), x, Fp::exact},
        {"ndtr-interval", -ndtr(x) + ndtr(y), ndtr(y) - ndtr(x), Fp::exact},
        {"powers-of-two", pow(2, x) / pow(2, y), pow(2, x - y), kStable},
        {"powers-of-ten", pow(10, x) / pow(10, y), pow(10, x - y), kStable},
        {"log-one-plus", log(1 + x), log1p(x), kStable},
        {"log-one-minus", log(1 - x), log1p(-x), kStable},
        {"log-exp", log(exp(x)), x, kStable},
        {"exp-log", exp(log(x)), x_unless_negative, kStable},
        {"exp-minus-one", exp(x) - 1, expm1(x), kStable},
        {"exp-plus-minus-one", exp(x) + -1, expm1(x), kStable},
        {"one-minus-exp", 1 - exp(x), 0 - expm1(x), kStable},
        {"complement-twice", 1 - (0 - expm1(x)), exp(x), kStable},
        {"log1p-complement", log1p(-(0 - expm1(x))), x, kStable},
        {"log1p-expm1", log1p(expm1(x)), x, kStable},
        {"softplus", log1p(exp(x)), softplus(x), kStable},
        {"log1p-minus-exp", log1p(-exp(x)), log1mexp(x), kStable},
        {"log-one-minus-exp", log(0 - expm1(x)), log1mexp(x), kStable},
        {"log-minus-expm1", log(-expm1(x)), log1mexp(x), kStable},
        {"exponential-interval", log((0 - expm1(x)) - (0 - expm1(y))), log(exp(y) - exp(x)),
         kStable},
        {"log-expm1", log(expm1(x)), x + log1mexp(-x), kStable},
        {"logaddexp", log(exp(x) + exp(y)), logaddexp(x, y), kStable},
        {"log-cosh", log(cosh(x)),
         where(less(x * x, 1), log1p(2 * pow(Operation{"sinh"}(0.5 * x), 2)),
               logaddexp(x, -x) - kLog2),
         kStable},
        {"sigmoid", 1 / (1 + exp(x)), sigmoid(-x), kStable},
        {"sigmoid-as-power", pow(1 + exp(x), -1), sigmoid(-x), kStable},
        {"sigmoid-as-ratio", exp(x) / (1 + exp(x)), sigmoid(x), kStable},
        {"sigmoid-of-difference", exp(x) / (exp(x) + exp(y)), sigmoid(x - y), kStable},
        {"tanh-as-ratio", (exp(x) - exp(y)) / (exp(x) + exp(y)), tanh(0.5 * (x - y)), kStable},
        {"tanh-from-expm1", expm1(x) / (1 + exp(x)), tanh(0.5 * x), kStable},
        {"exp-times-sigmoid", exp(x) * sigmoid(-x), sigmoid(x), kStable},
        {"decay-times-sigmoid", exp(-x) * sigmoid(x), sigmoid(-x), kStable},
        {"times-sigmoid", y / (1 + exp(x)), y * sigmoid(-x), kStable},
        {"one-minus-sigmoid", 1 - sigmoid(x), sigmoid(-x), kStable},
        {"log-sigmoid", log(sigmoid(x)), -softplus(-x), kStable},
        {"log1p-minus-sigmoid", log1p(-sigmoid(x)), -softplus(x), kStable},
        {"either-softplus", where(test, -softplus(x), -softplus(y)), -softplus(where(test, x, y)),
         Fp::exact},
        {"log-softplus", log(softplus(x)), where(less(x, -40), x, log(logaddexp(x, 0))), kStable},
        {"one-minus-tanh-squared", 1 - tanh(x) * tanh(x), tanh_slope(x), kStable},
        {"one-minus-tanh-power", 1 - pow(tanh(x), 2), tanh_slope(x), kStable},
        {"one-minus-tanh", 1 - tanh(x), 2 * sigmoid(-2 * x), kStable},
        {"tanh-minus-one", tanh(x) - 1, -2 * sigmoid(-2 * x), kStable},
        {"one-plus-tanh", 1 + tanh(x), 2 * sigmoid(2 * x), kStable},
        {"half-minus-half-tanh", 0.5 - 0.5 * tanh(x), sigmoid(-2 * x), kStable},
        {"half-plus-half-tanh", 0.5 + 0.5 * tanh(x), sigmoid(2 * x), kStable},
        {"log1p-minus-tanh-squared", log1p(-pow(tanh(x), 2)), log(tanh_slope(x)), kStable},
        {"log1p-tanh", log1p(tanh(x)), log1p_tanh(x), kStable},
        {"log1p-minus-tanh", log1p(-tanh(x)), log1p_tanh(-x), kStable},
        {"log-tanh-slope", log(tanh_slope(x)), -2 * log(cosh(x)), kStable},
        {"one-minus-cos", 1 - cos(x), 2 * pow(sin(0.5 * x), 2), kStable},
        {"one-minus-erf", 1 - erf(x), erfc(x), kStable},
        {"one-plus-erf", 1 + erf(x), erfc(-x), kStable},
        {"half-minus-half-erf", 0.5 - 0.5 * erf(x), 0.5 * erfc(x), kStable},
        {"half-plus-half-erf", 0.5 + 0.5 * erf(x), 0.5 * erfc(-x), kStable},
        {"one-minus-half-erfc", 1 - 0.5 * erfc(x), 0.5 * erfc(-x), kStable},
        {"one-minus-erfc-halved", 1 - erfc(x) / 2, 0.5 * erfc(-x), kStable},
        {"one-minus-erfc", 1 - erfc(x), erf(x), kStable},
        {"one-minus-ndtr", 1 - ndtr(x), ndtr(-x), kStable},
        {"log-ndtr", log(ndtr(x)), log_ndtr(x), kStable},
        {"log-half-erfc", log(0.5 * erfc(x)), log_ndtr(-std::numbers::sqrt2 * x), kStable},
        {"log-erfc", log(erfc(x)),
         where(less(x, 0.5), log1p(-erf(x)), log_ndtr(-std::numbers::sqrt2 * x) + kLog2), kStable},
        {"log-gamma", log(gamma(x)), gammaln(x) + where(less_equal(0, gamma(x)), 0, NAN), kStable},
        {"one-minus-gammainc", 1 - gammainc(x, y), gammaincc(x, y), kStable},
        {"one-minus-gammaincc", 1 - gammaincc(x, y), gammainc(x, y), kStable},
        {"one-minus-betainc", 1 - betainc(x, y, w), betaincc(x, y, w), kStable},
        {"one-minus-betaincc", 1 - betaincc(x, y, w), betainc(x, y, w), kStable},
        {"log1p-minus-gammainc", log1p(-gammainc(x, y)), log_gammaincc(x, y), kStable},
        {"log1p-minus-gammaincc", log1p(-gammaincc(x, y)), log_gammainc(x, y), kStable},
        {"log1p-minus-betainc", log1p(-betainc(x, y, w)), log_betaincc(x, y, w), kStable},
        {"log1p-minus-betaincc", log1p(-betaincc(x, y, w)), log_betainc(x, y, w), kStable},
        {"upper-from-lower-gamma", log1mexp(log_gammainc(x, y)), log_gammaincc(x, y), kStable},
        {"lower-from-upper-gamma", log1mexp(log_gammaincc(x, y)), log_gammainc(x, y), kStable},
        {"upper-from-lower-beta", log1mexp(log_betainc(x, y, w)), log_betaincc(x, y, w), kStable},
        {"lower-from-upper-beta", log1mexp(log_betaincc(x, y, w)), log_betainc(x, y, w), kStable},
        {"log-iv", log(Operation{"iv"}(x, y)), Operation{"log_iv"}(x, y), kStable},
        {"square-of-root", pow(sqrt(x), 2), x_unless_negative, kStable},
        {"root-times-root", sqrt(x) * sqrt(x), x_unless_negative, kStable},
    };
  });
}

}  // namespace croton::ir
