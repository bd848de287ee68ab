#include "passes.hpp"

#include "host/made_once.hpp"

namespace croton::passes {

using namespace ir;

// There is no x + 0, x * 0, x - x or x / x for floats: they would lose a NaN or the sign of a zero.
std::span<const Rule> algebraic_rules() {
  return runtime::made_once([] {
    const Pattern x = Pattern::variable(0);
    const Pattern y = Pattern::variable(1);
    constexpr Operation pow{"pow"}, chain{"chain"}, masked_chain{"masked_chain"}, abs{"abs"},
        stop_gradient{"stop_gradient"}, where{"where"};
    return std::vector<Rule>{
        {"stop-gradient", stop_gradient(x), x, Fp::exact, true},
        {"times-one", x * 1, x, Fp::exact, true},
        {"times-minus-one", x * -1, -x, Fp::exact},
        {"over-one", x / 1, x, Fp::exact},
        {"double-negation", -(-x), x, Fp::exact, true},
        {"plus-negative", x + -y, x - y, Fp::exact, true},
        {"minus-negative", x - -y, x + y, Fp::exact, true},
        {"abs-of-negative", abs(-x), abs(x), Fp::exact},
        {"same-branches", where(y, x, x), x, Fp::exact, true},
        {"power-zero", pow(x, 0), 1, Fp::exact, true},
        {"power-one", pow(x, 1), x, Fp::exact, true},
        {"square", pow(x, 2), x * x, Fp::rounding, true},
        {"cube", pow(x, 3), x * x * x, Fp::rounding, true},
        {"fourth-power", pow(x, 4), pow(x * x, 2), Fp::rounding, true},
        {"reciprocal", pow(x, -1), 1 / x, Fp::rounding},
        {"inverse-square", pow(x, -2), pow(1 / x, 2), Fp::rounding},
        {"chain-one", chain(x, 1), x, Fp::exact},
        {"chain-minus-one", chain(x, -1), -x, Fp::exact},
        {"chain-zero", chain(x, 0), 0, Fp::stabilizing},
        {"masked-zero", masked_chain(x, 0), 0, Fp::exact},
    };
  });
}

}  // namespace croton::passes
