#include <numeric>

#include "ir/build.hpp"

namespace croton::ir {

std::vector<int> axis_range(int end) { return axis_range(0, end); }

std::vector<int> axis_range(int begin, int end) {
  std::vector<int> axes(std::max(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

std::vector<int> other_axes(const std::vector<int>& axes, int rank) {
  std::vector<int> others = axis_range(rank);
  std::erase_if(others, [&](int axis) { return contains(axes, axis); });
  return others;
}

std::vector<int> positions_in(const std::vector<int>& all, const std::vector<int>& labels) {
  std::vector<int> positions;
  positions.reserve(labels.size());
  for (const int label : labels) {
    positions.push_back(static_cast<int>(std::ranges::find(all, label) - all.begin()));
  }
  return positions;
}

std::vector<int> inverse_order(const std::vector<int>& order) {
  return positions_in(order, axis_range(static_cast<int>(order.size())));
}

std::vector<int> with_batch_axis(std::vector<int> axes) {
  for (int& axis : axes) ++axis;
  axes.insert(axes.begin(), 0);
  return axes;
}

}  // namespace croton::ir
