// Arithmetic on sizes, which keeps them in normal form.

#include <algorithm>
#include <atomic>

#include "ir/node.hpp"
#include "ir/size_length.hpp"

namespace croton {
namespace ir {
namespace {

template <class T>
int order(const T& a, const T& b) {
  return a < b ? -1 : static_cast<int>(b < a);
}

template <class Item, class Compare>
int compare_lists(const std::vector<Item>& a, const std::vector<Item>& b, Compare compare_items) {
  for (std::size_t i = 0; i < a.size() && i < b.size(); ++i) {
    if (const int result = compare_items(a[i], b[i])) return result;
  }
  return order(a.size(), b.size());
}

int compare_atoms(const Atom& a, const Atom& b) {
  if (a.kind != b.kind) return order(a.kind, b.kind);
  if (a.kind == Atom::Kind::symbol) return order(a.symbol, b.symbol);
  const int first = compare(a.first, b.first);
  return first != 0 ? first : compare(a.second, b.second);
}

int compare_factors(const Term& a, const Term& b) {
  return compare_lists(a.factors, b.factors, compare_atoms);
}

std::int64_t checked(bool overflowed, const std::int64_t& result) {
  if (overflowed) fail<ShapeError>("a size does not fit in 64 bits");
  return result;
}

std::int64_t add(std::int64_t a, std::int64_t b) {
  return checked(__builtin_add_overflow(a, b, &a), a);
}

std::int64_t multiply(std::int64_t a, std::int64_t b) {
  return checked(__builtin_mul_overflow(a, b, &a), a);
}

std::int64_t floor_divide(std::int64_t a, std::int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return multiply(a, -1);
  return a / b - static_cast<std::int64_t>(a % b != 0 && (a < 0) != (b < 0));
}

Size atom_size(Atom atom) {
  Size size = Polynomial::make(0, {{1, {std::move(atom)}}});
  checked_length(size);
  return size;
}

/// All terms, the constant among them as one with no factors.
std::vector<Term> all_terms(const Size& size) {
  std::vector<Term> terms = Polynomial::terms_of(size);
  if (Polynomial::constant_of(size) != 0) terms.push_back({Polynomial::constant_of(size), {}});
  return terms;
}

/// The atom, if `size` is that atom plus a constant.
const Atom* lone_atom(const Size& size, Atom::Kind kind) {
  const std::vector<Term>& terms = Polynomial::terms_of(size);
  const bool lone = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return lone && terms[0].factors[0].kind == kind ? terms[0].factors.data() : nullptr;
}

std::optional<Term> divide_term(Term term, const Term& divisor) {
  if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const Atom& factor : divisor.factors) {
    const auto found = std::ranges::find_if(
        term.factors, [&](const Atom& atom) { return compare_atoms(atom, factor) == 0; });
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

/// Long division, for a divisor that is not static. It gives up on a very long quotient.
std::optional<Size> exact_quotient(Size dividend, const Size& divisor) {
  const auto leading = [](const Size& size) {
    return std::ranges::max(all_terms(size), [](const Term& a, const Term& b) {
      return a.factors.size() != b.factors.size() ? a.factors.size() < b.factors.size()
                                                  : compare_factors(a, b) > 0;
    });
  };
  constexpr int kMostSteps = 64;
  Size quotient = 0;
  for (int steps = 0; dividend != 0; ++steps) {
    const std::optional<Term> term = divide_term(leading(dividend), leading(divisor));
    if (!term || steps == kMostSteps) return std::nullopt;
    const Size step = Polynomial::make(0, {*term});
    quotient = quotient + step;
    dividend = dividend - step * divisor;
  }
  return quotient;
}

Size divide_by_positive(const Size& dividend, std::int64_t divisor) {
  std::vector<Term> multiples;
  for (const Term& term : Polynomial::terms_of(dividend)) {
    if (const auto exact = divide_term(term, {divisor, {}})) multiples.push_back(*exact);
  }
  Size whole =
      Polynomial::make(floor_divide(Polynomial::constant_of(dividend), divisor), multiples);
  const Size rest = dividend - whole * divisor;
  if (rest.is_static()) return whole;
  const Atom* inner = lone_atom(rest, Atom::Kind::quotient);
  if (inner != nullptr && inner->second.is_static()) {
    return whole + (inner->first + inner->second * Polynomial::constant_of(rest)) /
                       (inner->second * divisor);
  }
  return whole + atom_size(Atom{.kind = Atom::Kind::quotient, .first = rest, .second = divisor});
}

Size positive_part(const Size& size) {
  if (provably_nonnegative(size)) return size;
  if (provably_nonnegative(-size)) return 0;
  // One sign for each expression, so that n - min(n, 1) and max(n - 1, 0) are the same size.
  if (Polynomial::terms_of(size)[0].coefficient < 0) return size + positive_part(-size);
  if (const Atom* inner = lone_atom(size, Atom::Kind::positive_part)) {
    return positive_part(inner->first + Polynomial::constant_of(size));
  }
  return atom_size(Atom{.kind = Atom::Kind::positive_part, .first = size});
}

}  // namespace

Size Polynomial::make(std::int64_t constant, std::vector<Term> terms) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return compare_factors(a, b) < 0; });
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant = add(constant, term.coefficient);
    } else if (!merged.empty() && compare_factors(merged.back(), term) == 0) {
      merged.back().coefficient = add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  Size size = constant;
  if (!merged.empty()) size.terms_ = std::make_shared<Polynomial>(Polynomial{std::move(merged)});
  return size;
}

const std::vector<Term>& Polynomial::terms_of(const Size& size) {
  static const std::vector<Term> kNone;
  return size.is_static() ? kNone : size.terms_->terms;
}

Size size_of(Symbol symbol) { return atom_size(Atom{.symbol = std::move(symbol)}); }

Symbol fresh_symbol() {
  static std::atomic<std::uint64_t> count;
  return {.id = ++count};
}

Size fresh_room() {
  Symbol room = fresh_symbol();
  room.is_room = true;
  return size_of(room);
}

const Symbol* as_symbol(const Size& size) {
  const Atom* atom = lone_atom(size, Atom::Kind::symbol);
  return atom != nullptr && Polynomial::constant_of(size) == 0 ? &atom->symbol : nullptr;
}

int compare(const Size& a, const Size& b) {
  const std::vector<Term>& first = Polynomial::terms_of(a);
  const std::vector<Term>& second = Polynomial::terms_of(b);
  const auto compare_terms = [](const Term& x, const Term& y) {
    const int factors = compare_factors(x, y);
    return factors != 0 ? factors : order(x.coefficient, y.coefficient);
  };
  const int terms = &first == &second ? 0 : compare_lists(first, second, compare_terms);
  return terms != 0 ? terms : order(Polynomial::constant_of(a), Polynomial::constant_of(b));
}

}  // namespace ir

using ir::Polynomial;

Size::Size(const std::string& name) {
  if (name.empty()) ir::fail<ShapeError>("the name of a size cannot be empty");
  *this = ir::size_of(ir::Symbol{.name = name});
}

Size::Size(std::nullopt_t) : Size(ir::size_of(ir::fresh_symbol())) {}

std::int64_t Size::value() const {
  if (!is_static()) ir::fail<ShapeError>("the size {} is not known until run time", text());
  return constant_;
}

bool operator==(const Size& a, const Size& b) {
  return a.constant_ == b.constant_ && (a.terms_ == b.terms_ || ir::compare(a, b) == 0);
}

Size operator+(const Size& a, const Size& b) {
  Size sum = a.is_static() ? b : a;
  sum.constant_ = ir::add(a.constant_, b.constant_);
  if (a.is_static() || b.is_static()) return sum;
  return Polynomial::make(sum.constant_, ir::joined(a.terms_->terms, b.terms_->terms));
}

Size operator*(const Size& a, const Size& b) {
  if (a.is_static() && b.is_static()) return ir::multiply(a.constant_, b.constant_);
  if (a == 1 || b == 1) return a == 1 ? b : a;
  const std::vector<ir::Term> left = ir::all_terms(a);
  const std::vector<ir::Term> right = ir::all_terms(b);
  ir::require_short(ir::checked_length(a) * std::ssize(right) +
                    ir::checked_length(b) * std::ssize(left));
  std::vector<ir::Term> terms;
  for (const ir::Term& x : left) {
    for (const ir::Term& y : right) {
      terms.push_back(
          {ir::multiply(x.coefficient, y.coefficient), ir::joined(x.factors, y.factors)});
      std::ranges::sort(terms.back().factors, [](const ir::Atom& p, const ir::Atom& q) {
        return ir::compare_atoms(p, q) < 0;
      });
    }
  }
  return Polynomial::make(0, std::move(terms));
}

Size operator/(const Size& a, const Size& b) {
  if (!b.is_static()) {
    if (const std::optional<Size> exact = ir::exact_quotient(a, b)) return *exact;
    return ir::atom_size(ir::Atom{.kind = ir::Atom::Kind::quotient, .first = a, .second = b});
  }
  if (a.is_static() || b == 0) return ir::floor_divide(a.constant_, b.constant_);
  return b.constant_ < 0 ? -a / -b : ir::divide_by_positive(a, b.constant_);
}

Size maximum(const Size& a, const Size& b) { return b + ir::positive_part(a - b); }

}  // namespace croton
