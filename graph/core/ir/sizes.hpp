#pragma once

#include <algorithm>
#include <functional>
#include <map>

#include "croton/size.hpp"

namespace croton::ir {

struct Node;

/// A size that is not an expression of others. It is never negative.
struct Symbol {
  /// Empty for a size declared as None, and for a measured one.
  std::string name;
  /// Tells unnamed symbols apart.
  std::uint64_t id = 0;
  /// Only a size that depends on data has a bound.
  std::optional<Size> bound;
  /// The node that measures it, so that whatever uses the size can depend on that node.
  std::shared_ptr<const Node> measure;
  /// A room is a bound that the caller chooses. No result depends on it, and a call that finds it
  /// too small is made again.
  bool is_room = false;
  /// For a size that depends on data: whether nothing but a room bounds it.
  bool is_unbounded = false;

  bool operator==(const Symbol& other) const { return id == other.id && name == other.name; }
  bool operator<(const Symbol& other) const {
    return id != other.id ? id < other.id : name < other.name;
  }
};

/// A factor of a term.
struct Atom {
  enum class Kind : std::uint8_t { symbol, quotient, positive_part };
  Kind kind = Kind::symbol;
  Symbol symbol;
  /// floor(first / second), which is 0 for a zero divisor, or max(first, 0).
  Size first;
  Size second;
};

struct Term {
  std::int64_t coefficient = 1;
  /// Sorted, and never empty.
  std::vector<Atom> factors;
};

/// The normal form of a Size: a constant plus sorted terms.
struct Polynomial {
  std::vector<Term> terms;

  static Size make(std::int64_t constant, std::vector<Term> terms);
  static std::int64_t constant_of(const Size& size) { return size.constant_; }
  static const std::vector<Term>& terms_of(const Size& size);
};

Size size_of(Symbol symbol);
/// A symbol that equals no other.
Symbol fresh_symbol();
Size fresh_room();
/// Null unless the size is one symbol alone.
const Symbol* as_symbol(const Size& size);
void for_each_symbol(const Size& size, const std::function<void(const Symbol&)>& visit);
void for_each_symbol(const Shape& sizes, const std::function<void(const Symbol&)>& visit);
bool depends_on_data(const Size& size);
bool depends_on_data(const Shape& shape);
/// Whether the size itself holds a room, whatever the bounds of its symbols do.
bool needs_room(const Size& size);

bool provably_nonnegative(const Size& size);
bool provably_differ(const Size& a, const Size& b);
/// A size that is at least as large, and does not depend on data.
Size upper_bound(const Size& size);
/// The size's value if each run-time size is `typical`, or its bound where that is less.
std::int64_t estimate(const Size& size, std::int64_t typical = 256);

using SizeMap = std::map<Symbol, Size>;
Size substitute(const Size& size, const SizeMap& sizes);
Shape substitute(Shape shape, const SizeMap& sizes);
/// Binds each size of `declared` that is a symbol with no value yet to its place in `actual`.
void bind_sizes(const Shape& declared, const Shape& actual, SizeMap& sizes);
/// Throws ShapeError if a symbol has no value, or the result overflows.
std::int64_t value_of(const Size& size, const SizeMap& sizes);
std::vector<std::int64_t> value_of(const Shape& shape, const SizeMap& sizes);

/// How to write a size: symbols by callback, the other atoms as calls of functions so named.
struct SizeSpelling {
  std::function<std::string(const Symbol&)> symbol;
  const char* quotient = "floor_divide";
  const char* maximum = "max";
};
std::string spell(const Size& size, const SizeSpelling& spelling);

/// A total order, for sorting and maps.
int compare(const Size& a, const Size& b);
std::size_t hash_of(const Size& size);

Size product(const Shape& shape);
bool is_static(const Shape& shape);
/// "[batch, 784]"
std::string describe(const Shape& shape);

inline void mix_hash(std::size_t& hash, std::size_t value) {
  hash = (hash ^ value ^ (hash >> 29U)) * 0x9e3779b97f4a7c15U;
}

}  // namespace croton::ir
