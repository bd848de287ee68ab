#include "c/size_names.hpp"

#include <fmt/core.h>

#include <cctype>
#include <set>

#include "c/text.hpp"

namespace croton::codegen {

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
  const bool is_measured = ir::depends_on_data(size);
  std::vector<std::string> terms;
  for (const ir::Term& term : ir::Polynomial::terms_of(size))
    terms.push_back(spell(term, is_measured));
  if (const std::int64_t constant = ir::Polynomial::constant_of(size))
    terms.push_back((*this)(constant));
  std::string sum = join(terms, " + ");
  if (sum.find(' ') == std::string::npos) return sum;
  // A measured size changes while the program runs.
  return is_measured ? "(" + sum + ")" : element_for(sum);
}

std::string SizeNames::spell(const ir::Term& term, bool is_measured) {
  constexpr std::int64_t kHarmless = 1 << 14;  // No parameter exceeds 2^48.
  std::vector<std::string> factors;
  if (term.coefficient != 1) factors.push_back((*this)(term.coefficient));
  for (const ir::Atom& atom : term.factors) factors.push_back(spell(atom));
  // A measured size stays within a bound, which has been checked in its place.
  if (is_measured || (term.factors.size() == 1 && std::abs(term.coefficient) < kHarmless))
    return join(factors, " * ");
  const std::string times = support_.function("size_product", int64, Lanes::one);
  std::string product = factors[0];
  for (std::size_t i = 1; i < factors.size(); ++i)
    product = element_for(fmt::format("{}({}, {}, &{})", times, product, factors[i], overflow_));
  return product;
}

std::string SizeNames::spell(const ir::Atom& atom) {
  if (atom.kind == ir::Atom::Kind::symbol) {
    const auto [entry, is_new] = symbols_.emplace(atom.symbol, count_);
    if (is_new) ++count_;
    return fmt::format("n[{}]", entry->second);
  }
  const char* function = atom.kind == ir::Atom::Kind::quotient ? "size_quotient" : "size_max";
  const std::string first = (*this)(atom.first);
  const std::string second = (*this)(atom.second);
  const std::string call =
      fmt::format("{}({}, {})", support_.function(function, int64, Lanes::one), first, second);
  return ir::depends_on_data(Shape{atom.first, atom.second}) ? call : element_for(call);
}

std::string SizeNames::element_for(const std::string& expression) {
  const auto [entry, is_new] = derived_.emplace(expression, count_);
  if (is_new) definitions_ += fmt::format("n[{}] = {};\n", count_++, expression);
  return fmt::format("n[{}]", entry->second);
}

std::string size_expression(const Size& size, const std::vector<ir::Symbol>& parameters) {
  const auto name = [&](const ir::Symbol& symbol) {
    return fmt::format("n[{}]", std::ranges::find(parameters, symbol) - parameters.begin());
  };
  Support names;
  const std::string quotient = names.function("size_quotient", int64, Lanes::one);
  const std::string maximum = names.function("size_max", int64, Lanes::one);
  const std::string text = ir::spell(size, {name, quotient.c_str(), maximum.c_str()});
  return text.find_first_of(" -") == std::string::npos ? text : "(" + text + ")";
}

std::vector<std::string> name_sizes(std::string& given) {
  std::string_view code = given;
  std::vector<std::string> positions;
  std::string text;
  std::set<std::string_view> seen;
  for (std::size_t at = code.find("n["); at != std::string_view::npos; at = code.find("n[")) {
    const std::size_t end = code.find(']', at);
    const std::string_view position = code.substr(at + 2, end - at - 2);
    // Otherwise it is the end of another name.
    const bool is_size = at == 0 || std::isalnum(static_cast<unsigned char>(code[at - 1])) == 0;
    if (is_size && seen.insert(position).second) positions.emplace_back(position);
    text.append(code.substr(0, is_size ? at + 1 : end + 1)).append(is_size ? position : "");
    code.remove_prefix(end + 1);
  }
  given = text.append(code);
  return positions;
}

std::string with_sizes_in_locals(std::string code) {
  std::string locals;
  for (const std::string& position : name_sizes(code))
    locals += fmt::format("const int64_t n{0} = n[{0}];\n", position);
  return locals + code;
}

}  // namespace croton::codegen
