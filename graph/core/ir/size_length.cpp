#include "ir/size_length.hpp"

#include "ir/origin.hpp"
#include "ir/sizes.hpp"

namespace croton::ir {
namespace {

void count_factors(const Size& size, int depth, std::int64_t& count) {
  if (size.is_static()) return;
  if (depth > kDeepestSize)
    fail<ShapeError>("a size nests deeper than the limit of {}", kDeepestSize);
  for (const Term& term : Polynomial::terms_of(size)) {
    for (const Atom& atom : term.factors) {
      // Every factor holds a copy of its name.
      count += 1 + std::ssize(atom.symbol.name) / 64;
      require_short(count);
      if (atom.symbol.bound) count_factors(*atom.symbol.bound, depth, count);
      count_factors(atom.first, depth + 1, count);
      count_factors(atom.second, depth + 1, count);
    }
  }
}

}  // namespace

void require_short(std::int64_t length) {
  if (length > kLongestSize)
    fail<ShapeError>("a size, written out, has more than the limit of {} factors", kLongestSize);
}

std::int64_t checked_length(const Size& size) {
  std::int64_t count = 0;
  count_factors(size, 0, count);
  return count;
}

}  // namespace croton::ir
