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
  // For size_expression.
  support_.function("size_quotient", int64, Lanes::one);
  support_.function("size_max", int64, Lanes::one);
}

std::string SizeNames::operator()(const Size& size) {
  if (size.is_static())
    return size.value() < 0 ? fmt::format("({})", size.value()) : std::to_string(size.value());
  std::vector<std::string> terms;
  for (const ir::Term& term : ir::Polynomial::terms_of(size)) {
    std::vector<std::string> factors;
    if (term.coefficient != 1) factors.push_back((*this)(term.coefficient));
    for (const ir::Atom& atom : term.factors) factors.push_back(spell(atom));
    terms.push_back(join(factors, " * "));
  }
  if (const std::int64_t constant = ir::Polynomial::constant_of(size))
    terms.push_back((*this)(constant));
  std::string sum = join(terms, " + ");
  if (sum.find(' ') == std::string::npos) return sum;
  // A measured size changes while the program runs.
  return ir::depends_on_data(size) ? "(" + sum + ")" : element_for(sum);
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
