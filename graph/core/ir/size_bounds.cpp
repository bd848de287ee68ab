// What can be proved about sizes before their values are known.

#include "croton/error.hpp"
#include "ir/sizes.hpp"

namespace croton::ir {
namespace {

/// Each level of a proof may branch in two.
constexpr int kProofDepth = 4;
/// It also branches over the terms, so a long size must not be tried in every way.
constexpr std::size_t kMostEffort = 1 << 13;

class Proof {
 public:
  bool is_nonnegative(const Atom& atom, int depth) {
    return atom.kind != Atom::Kind::quotient ||
           (is_nonnegative(atom.first, depth) && is_nonnegative(atom.second, depth));
  }

  /// Whether `rest + factor * atom` is never negative, going by the atom's own bounds.
  bool holds_by_bounds(const Size& rest, std::int64_t factor, const Atom& atom, int depth) {
    if (atom.kind == Atom::Kind::symbol) {
      return factor < 0 && atom.symbol.bound &&
             is_nonnegative(rest + *atom.symbol.bound * factor, depth);
    }
    if (atom.kind == Atom::Kind::positive_part) {
      const bool when_zero = is_nonnegative(rest, depth);
      if (when_zero == (factor > 0)) return when_zero;
      return is_nonnegative(rest + atom.first * factor, depth);
    }
    if (!atom.second.is_static()) return false;
    const Size slack = atom.second - 1;
    const Size scaled = factor < 0 ? atom.first : atom.first - slack;
    return is_nonnegative(rest * atom.second + scaled * factor + slack, depth);
  }

  bool is_nonnegative(const Size& size, int depth) {
    const std::vector<Term>& terms = Polynomial::terms_of(size);
    const auto plainly = [&](const Term& term) {
      return term.coefficient > 0 && std::ranges::all_of(term.factors, [&](const Atom& atom) {
               return is_nonnegative(atom, depth);
             });
    };
    if (Polynomial::constant_of(size) >= 0 && std::ranges::all_of(terms, plainly)) return true;
    return depth > 0 && std::ranges::any_of(terms, [&](const Term& term) {
             effort_ += terms.size();
             return effort_ <= kMostEffort && term.factors.size() == 1 &&
                    holds_by_bounds(size - Polynomial::make(0, {term}), term.coefficient,
                                    term.factors[0], depth - 1);
           });
  }

 private:
  std::size_t effort_ = 0;
};

Size bound(const Size& size, bool upper);

Size bound(const Atom& atom, bool upper) {
  if (atom.kind == Atom::Kind::positive_part) return maximum(bound(atom.first, upper), 0);
  if (atom.kind == Atom::Kind::quotient) {
    return bound(atom.first, upper) / maximum(bound(atom.second, !upper), 1);
  }
  if (!atom.symbol.bound) return size_of(atom.symbol);
  return upper ? bound(*atom.symbol.bound, true) : 0;
}

Size bound(const Size& size, bool upper) {
  if (!depends_on_data(size)) return size;
  Size sum = Polynomial::constant_of(size);
  for (const Term& term : Polynomial::terms_of(size)) {
    Size value = term.coefficient;
    for (const Atom& atom : term.factors)
      value = value * bound(atom, upper == (term.coefficient > 0));
    sum = sum + value;
  }
  return sum;
}

}  // namespace

bool provably_nonnegative(const Size& size) {
  return size.is_static() ? size.value() >= 0 : Proof().is_nonnegative(size, kProofDepth);
}

bool provably_differ(const Size& a, const Size& b) {
  return provably_nonnegative(a - b - 1) || provably_nonnegative(b - a - 1);
}

Size upper_bound(const Size& size) { return bound(size, true); }

std::int64_t estimate(const Size& size, std::int64_t typical) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 48;
  if (size.is_static()) return size.value();
  const auto value_of = [&](const Symbol& symbol) {
    return symbol.bound ? std::min(typical, estimate(*symbol.bound, typical)) : typical;
  };
  if (const Symbol* symbol = as_symbol(size)) return std::max<std::int64_t>(value_of(*symbol), 1);
  SizeMap values;
  for_each_symbol(size, [&](const Symbol& symbol) { values.emplace(symbol, value_of(symbol)); });
  try {
    return std::clamp<std::int64_t>(ir::value_of(size, values), 1, kHuge);
  } catch (const ShapeError&) {
    return kHuge;  // Eight typical sizes already overflow.
  }
}

}  // namespace croton::ir
