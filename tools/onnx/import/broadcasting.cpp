#include "import/broadcasting.hpp"

#include <numeric>
#include <set>

#include "croton/elementwise.hpp"
#include "croton/operators.hpp"
#include "ir/build.hpp"

namespace croton::onnx {
namespace {

/// Each further member triples the length of a joint size's expression.
constexpr std::size_t kMostSpelledMembers = 3;

bool may_be_one(const Size& size) {
  // Like 2 * n, it may skip 1 without being always above or below it.
  std::int64_t step = 0;
  for (const ir::Term& term : ir::Polynomial::terms_of(size))
    step = term.coefficient == INT64_MIN ? 1 : std::gcd(step, term.coefficient);
  return step != 0 && ir::Polynomial::constant_of(size - 1) % step == 0 &&
         !ir::provably_differ(size, 1);
}

std::set<ir::Symbol> symbols_in(const Size& size) {
  std::set<ir::Symbol> symbols;
  ir::for_each_symbol(size, [&](const ir::Symbol& symbol) { symbols.insert(symbol); });
  return symbols;
}

/// As n and min(n, 512) are, or the two sides of a skip connection, n and 2 * (n // 2).
bool are_meant_to_be_equal(const Size& a, const Size& b) {
  const auto agree_at = [&](std::int64_t n) { return ir::estimate(a, n) == ir::estimate(b, n); };
  return symbols_in(a) == symbols_in(b) && (agree_at(256) || (agree_at(2) && agree_at(3)));
}

/// Whether `size` can be 1 in a call in which `other` is more.
bool may_yield(const Size& size, const Size& other) {
  return may_be_one(size) && !ir::provably_nonnegative(size - other) &&
         !ir::provably_nonnegative(1 - other) && !are_meant_to_be_equal(size, other);
}

}  // namespace

Shape Broadcaster::members_of(const Size& size) const {
  const auto found = members_.find(size);
  return found != members_.end() ? found->second : Shape{size};
}

bool Broadcaster::includes(const Size& whole, const Size& part) const {
  return std::ranges::includes(members_of(whole), members_of(part), Precedes());
}

bool Broadcaster::stretches(const Size& size, const Size& target) const {
  return size != target && !size.is_static() && (includes(target, size) || may_yield(size, target));
}

Size Broadcaster::joint(const Size& a, const Size& b) {
  if (b == 1 || includes(a, b)) return a;
  if (a == 1 || includes(b, a)) return b;
  const bool b_yields = may_yield(b, a);
  if (!may_yield(a, b)) return b.is_static() && !ir::provably_nonnegative(1 - b) ? b : a;
  if (!b_yields) return b;
  Shape members;
  std::ranges::set_union(members_of(a), members_of(b), std::back_inserter(members), Precedes());
  const auto [first, second] = std::minmax(a, b, Precedes());
  Size result;
  if (!ir::depends_on_data(members) && members.size() <= kMostSpelledMembers) {
    // The larger, unless one is 0.
    result = first * second / minimum(first, second);
  } else {
    const Tensor count = where(ir::size_value(first) == 1, second, first);
    result = sizes_.within(count, maximum(ir::upper_bound(a), ir::upper_bound(b)));
  }
  members_.emplace(result, std::move(members));
  return result;
}

Shape Broadcaster::common(const std::vector<Shape>& shapes) {
  Shape result;
  for (const Shape& shape : shapes) {
    if (shape.size() > result.size())
      result.insert(result.begin(), shape.size() - result.size(), 1);
    auto target = result.end() - std::ssize(shape);
    for (const Size& size : shape) {
      *target = joint(*target, size);
      ++target;
    }
  }
  return result;
}

Tensor Broadcaster::require_fit(const Size& size, const Size& target,
                                const std::string& message) const {
  if (size == 1) return {};
  if (!stretches(size, target)) return ir::require(size, ir::Relation::equal, target, message);
  const Size is_one = size - 2 * maximum(size - 1, Size(0)) + maximum(size - 2, Size(0));
  return ir::require(size + is_one * (target - 1), ir::Relation::equal, target, message);
}

Tensor Broadcaster::stretched(const Tensor& x, const Shape& shape) const {
  Tensor result = x;
  const int added = static_cast<int>(shape.size()) - x.ndim();
  for (int axis = std::max(-added, 0); axis < x.ndim(); ++axis) {
    const Size& size = x.shape()[axis];
    const Size& target = shape[added + axis];
    if (!stretches(size, target)) continue;
    const Tensor fits = require_fit(
        size, target, fmt::format("cannot broadcast axis {} of {}", axis, ir::describe(x)));
    const Tensor rows = ir::after(ir::move_axis(result, axis, 0), {fits});
    result = ir::move_axis(ir::gather(rows, {minimum(ir::iota({target}), size - 1)}), 0, axis);
  }
  return result;
}

}  // namespace croton::onnx
