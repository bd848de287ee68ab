#include "c/size_names.hpp"

#include <fmt/core.h>

#include "c/text.hpp"

namespace croton::codegen {

namespace {

/// Whether the product might overflow. A measured size stays within a bound, which has been checked
/// in its place.
bool is_checked(const ir::Term& term, bool is_measured) {
  constexpr std::int64_t kHarmless = 1 << 14;  // No parameter exceeds 2^48.
  return !is_measured && (term.factors.size() > 1 || std::abs(term.coefficient) >= kHarmless);
}

}  // namespace

SizeNames::SizeNames(Support& support, const std::vector<ir::Symbol>& parameters)
    : support_(support) {
  for (const ir::Symbol& symbol : parameters) symbols_.emplace(symbol, count_++);
  if (parameters.empty()) return;
  overflow_ = fmt::format("n[{}]", count_++);
  // For size_expression.
  support_.function("size_quotient", int64, Lanes::one);
  support_.function("size_max", int64, Lanes::one);
}

std::string SizeNames::operator()(const Size& size) {
  if (size.is_static())
    return size.value() < 0 ? fmt::format("({})", size.value()) : std::to_string(size.value());
  const std::vector<ir::Term>& terms = ir::Polynomial::terms_of(size);
  const bool is_measured = ir::depends_on_data(size);
  const bool is_one_term = terms.size() == 1 && ir::Polynomial::constant_of(size) == 0;
  if (is_one_term && is_checked(terms[0], is_measured)) return spell(terms[0], is_measured);
  if (is_one_term && terms[0].coefficient == 1 && terms[0].factors.size() == 1)
    return spell(terms[0].factors[0]);
  // A measured size changes while the program runs.
  return is_measured ? "(" + sum_of(size) + ")" : element_for([&] { return sum_of(size); });
}

Size SizeNames::local(std::string name, const Size& bound) {
  ir::Symbol symbol = ir::fresh_symbol();
  symbol.bound = bound;
  locals_.emplace(symbol, std::move(name));
  return ir::size_of(symbol);
}

std::string SizeNames::name(std::size_t position) {
  if (variables_ == nullptr) return fmt::format("n[{}]", position);
  if (std::ranges::count(*variables_, position) == 0) variables_->push_back(position);
  return fmt::format("n{}", position);
}

std::string SizeNames::sum_of(const Size& size) {
  const bool is_measured = ir::depends_on_data(size);
  std::vector<std::string> terms;
  for (const ir::Term& term : ir::Polynomial::terms_of(size))
    terms.push_back(spell(term, is_measured));
  if (const std::int64_t constant = ir::Polynomial::constant_of(size))
    terms.push_back((*this)(constant));
  return join(terms, " + ");
}

std::string SizeNames::spell(const ir::Term& term, bool is_measured) {
  if (is_checked(term, is_measured)) {
    return element_for([&] {
      ir::Term rest = term;
      rest.factors.pop_back();
      const Size first = rest.factors.empty() ? rest.coefficient : ir::Polynomial::make(0, {rest});
      const std::string left = (*this)(first);
      return fmt::format("{}({}, {}, &{})", support_.function("size_product", int64, Lanes::one),
                         left, spell(term.factors.back()), overflow_);
    });
  }
  std::vector<std::string> factors;
  if (std::abs(term.coefficient) != 1) factors.push_back((*this)(term.coefficient));
  for (const ir::Atom& atom : term.factors) factors.push_back(spell(atom));
  return (term.coefficient == -1 ? "-" : "") + join(factors, " * ");
}

std::string SizeNames::spell(const ir::Atom& atom) {
  if (atom.kind == ir::Atom::Kind::symbol) {
    if (const auto local = locals_.find(atom.symbol); local != locals_.end()) return local->second;
    const auto [entry, is_new] = symbols_.emplace(atom.symbol, count_);
    if (is_new) ++count_;
    return name(entry->second);
  }
  if (ir::depends_on_data(atom.first) || ir::depends_on_data(atom.second)) return call_for(atom);
  return element_for([&] { return call_for(atom); });
}

std::string SizeNames::call_for(const ir::Atom& atom) {
  const char* function = atom.kind == ir::Atom::Kind::quotient ? "size_quotient" : "size_max";
  const std::string first = (*this)(atom.first);
  const std::string second = (*this)(atom.second);
  return fmt::format("{}({}, {})", support_.function(function, int64, Lanes::one), first, second);
}

std::string SizeNames::element_for(const std::function<std::string()>& define) {
  const std::string expression = [&] {
    const AsElements outside(*this);
    return define();
  }();
  const auto [entry, is_new] = derived_.emplace(expression, count_);
  if (is_new) definitions_ += fmt::format("n[{}] = {};\n", count_++, expression);
  return name(entry->second);
}

std::string size_expression(const Size& size, const std::vector<ir::Symbol>& parameters) {
  const auto name = [&](const ir::Symbol& symbol) {
    return fmt::format("n[{}]", std::ranges::find(parameters, symbol) - parameters.begin());
  };
  Support names;
  const std::string quotient = names.function("size_quotient", int64, Lanes::one);
  const std::string maximum = names.function("size_max", int64, Lanes::one);
  const std::string text = ir::spell(size, {name, quotient.c_str(), maximum.c_str()});
  return ir::as_symbol(size) != nullptr || (size.is_static() && size.value() >= 0)
             ? text
             : "(" + text + ")";
}

std::string SizeNames::declare(const std::vector<std::size_t>& positions) {
  std::string text;
  std::vector<std::string> casts;
  for (const std::size_t position : positions) {
    // Within other such code, they are that code's variables.
    const std::string source = name(position);
    if (variables_ != nullptr) continue;
    text += fmt::format("const int64_t n{} = {};\n", position, source);
    casts.push_back(fmt::format("(void)n{}", position));
  }
  return casts.empty() ? text : text + join(casts) + ";\n";
}

}  // namespace croton::codegen
