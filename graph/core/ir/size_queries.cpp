// Reading sizes: their symbols, values and text.

#include "ir/origin.hpp"
#include "ir/sizes.hpp"

namespace croton {
namespace ir {

void for_each_symbol(const Size& size, const std::function<void(const Symbol&)>& visit) {
  if (size.is_static()) return;
  for (const Term& term : Polynomial::terms_of(size)) {
    for (const Atom& atom : term.factors) {
      if (atom.kind == Atom::Kind::symbol) visit(atom.symbol);
      for_each_symbol(atom.first, visit);
      for_each_symbol(atom.second, visit);
    }
  }
}

void for_each_symbol(const Shape& sizes, const std::function<void(const Symbol&)>& visit) {
  for (const Size& size : sizes) for_each_symbol(size, visit);
}

bool depends_on_data(const Size& size) {
  bool found = false;
  for_each_symbol(size, [&](const Symbol& symbol) { found = found || symbol.bound; });
  return found;
}

bool depends_on_data(const Shape& shape) {
  return std::ranges::any_of(shape, [](const Size& size) { return depends_on_data(size); });
}

bool needs_room(const Size& size) {
  bool found = false;
  for_each_symbol(size, [&](const Symbol& symbol) { found = found || symbol.is_room; });
  return found;
}

namespace {

Size substitute(const Atom& atom, const SizeMap& sizes) {
  if (atom.kind == Atom::Kind::positive_part) return maximum(substitute(atom.first, sizes), 0);
  if (atom.kind == Atom::Kind::quotient) {
    return substitute(atom.first, sizes) / substitute(atom.second, sizes);
  }
  if (const auto found = sizes.find(atom.symbol); found != sizes.end()) return found->second;
  Symbol symbol = atom.symbol;
  if (symbol.bound) symbol.bound = substitute(*symbol.bound, sizes);
  return size_of(symbol);
}

std::string spell(const Atom& atom, const SizeSpelling& spelling) {
  if (atom.kind == Atom::Kind::symbol) return spelling.symbol(atom.symbol);
  return fmt::format("{}({}, {})",
                     atom.kind == Atom::Kind::quotient ? spelling.quotient : spelling.maximum,
                     spell(atom.first, spelling), spell(atom.second, spelling));
}

}  // namespace

Size substitute(const Size& size, const SizeMap& sizes) {
  if (size.is_static() || sizes.empty()) return size;
  Size sum = Polynomial::constant_of(size);
  for (const Term& term : Polynomial::terms_of(size)) {
    Size value = term.coefficient;
    for (const Atom& atom : term.factors) value = value * substitute(atom, sizes);
    sum = sum + value;
  }
  return sum;
}

Shape substitute(Shape shape, const SizeMap& sizes) {
  for (Size& size : shape) size = substitute(size, sizes);
  return shape;
}

void bind_sizes(const Shape& declared, const Shape& actual, SizeMap& sizes) {
  for (std::size_t axis = 0; axis < declared.size() && axis < actual.size(); ++axis) {
    if (const Symbol* symbol = as_symbol(declared[axis])) sizes.emplace(*symbol, actual[axis]);
  }
}

std::int64_t value_of(const Size& size, const SizeMap& sizes) {
  return substitute(size, sizes).value();
}

std::vector<std::int64_t> value_of(const Shape& shape, const SizeMap& sizes) {
  std::vector<std::int64_t> values;
  values.reserve(shape.size());
  for (const Size& size : shape) values.push_back(value_of(size, sizes));
  return values;
}

std::string spell(const Size& size, const SizeSpelling& spelling) {
  std::string text;
  const auto append = [&](std::int64_t coefficient, const std::string& factors) {
    std::string digits = std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
    if (!factors.empty()) digits = digits == "1" ? factors : digits + " * " + factors;
    if (text.empty()) {
      text = coefficient < 0 ? "-" + digits : digits;
    } else {
      text += (coefficient < 0 ? " - " : " + ") + digits;
    }
  };
  for (const Term& term : Polynomial::terms_of(size)) {
    std::string factors;
    for (const Atom& atom : term.factors) {
      factors += (factors.empty() ? "" : " * ") + spell(atom, spelling);
    }
    append(term.coefficient, factors);
  }
  if (text.empty() || Polynomial::constant_of(size) != 0) append(Polynomial::constant_of(size), "");
  return text;
}

std::size_t hash_of(const Size& size) {
  auto hash = static_cast<std::size_t>(Polynomial::constant_of(size));
  for (const Term& term : Polynomial::terms_of(size)) {
    mix_hash(hash, term.coefficient + term.factors.size() + term.factors[0].symbol.id);
  }
  return hash;
}

Size product(const Shape& shape) {
  Size count = 1;
  for (const Size& size : shape) count = count * size;
  return count;
}

bool is_static(const Shape& shape) { return std::ranges::all_of(shape, &Size::is_static); }

std::string describe(const Shape& shape) {
  std::string text = "[";
  for (const Size& size : shape) text += (text.size() > 1 ? ", " : "") + size.text();
  return text + "]";
}

}  // namespace ir

std::string Size::text() const {
  return ir::spell(*this, {[](const ir::Symbol& symbol) -> std::string {
    if (!symbol.name.empty()) return symbol.name;
    if (symbol.is_room) return "room";
    return symbol.bound ? "?" : "None";
  }});
}

}  // namespace croton
