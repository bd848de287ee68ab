#include "functions/sum_of_products.hpp"

#include <map>

#include "croton/manipulation.hpp"

namespace croton::functions {

namespace {

using LabelList = std::vector<int>;
using LabelSizes = std::map<int, Size>;

/// What a run-time size is taken to be when ordering the products.
constexpr double kTypicalSize = 100;

int position_of(const LabelList& labels, int label) {
  return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
}

std::string cannot_multiply(const std::vector<Labelled>& factors) {
  std::string message = factors.size() == 1 ? "cannot take a diagonal of " : "cannot multiply ";
  for (const Labelled& factor : factors) {
    message += (&factor == factors.data() ? "" : " by ") + ir::describe(factor.tensor);
  }
  return message;
}

/// Replaces the axes that share a label with their diagonal.
void merge_repeated_labels(Labelled& factor, const std::string& message) {
  auto& [tensor, labels] = factor;
  for (int axis = 0; axis < tensor.ndim(); ++axis) {
    const int label = labels[axis];
    const int first = position_of(labels, label);
    if (first == axis) continue;
    tensor = diagonal(with_size(tensor, axis, tensor.shape(first), message),
                      {.axis1 = first, .axis2 = axis});
    labels =
        ir::joined(ir::picked(labels, ir::other_axes({first, axis}, tensor.ndim() + 1)), {label});
    axis = 0;
  }
}

/// Gives every label one size, and drops the axes that stretch to it.
template <class Stretches>
LabelSizes match_sizes(std::vector<Labelled>& factors, Stretches stretches,
                       const std::string& message) {
  LabelSizes sizes;
  for (const auto& [tensor, labels] : factors) {
    for (int axis = 0; axis < tensor.ndim(); ++axis) {
      const Size& own = tensor.shape(axis);
      Size& size = sizes.try_emplace(labels[axis], own).first->second;
      if (stretches(labels[axis]) && (size == 1 || own == 1)) {
        size = size * own;
      } else {
        size = plainer(size, own);
      }
    }
  }
  for (auto& [tensor, labels] : factors) {
    std::vector<int> kept;
    Shape shape;
    for (int axis = 0; axis < tensor.ndim(); ++axis) {
      const Size& size = sizes[labels[axis]];
      if (stretches(labels[axis]) && tensor.shape(axis) == 1 && size != 1) continue;
      kept.push_back(axis);
      shape.push_back(size);
    }
    tensor = ir::conform(ir::reshape(tensor, ir::picked(tensor.shape(), kept)), shape, message);
    labels = ir::picked(labels, kept);
  }
  return sizes;
}

/// The labels of factors `i` and `j` that the result or some other factor has.
LabelList surviving_labels(const std::vector<Labelled>& factors, std::size_t i, std::size_t j,
                           const LabelList& result) {
  LabelList needed = result;
  for (std::size_t other = 0; other < factors.size(); ++other) {
    if (other != i && other != j) needed = ir::joined(std::move(needed), factors[other].labels);
  }
  LabelList labels;
  for (const int label : ir::joined(factors[i].labels, factors[j].labels)) {
    if (ir::contains(needed, label) && !ir::contains(labels, label)) labels.push_back(label);
  }
  return labels;
}

/// The factor with the axes of `labels` in that order, summed over its others.
Tensor arranged(const Labelled& factor, const LabelList& labels) {
  std::vector<int> kept;
  for (const int label : labels) kept.push_back(position_of(factor.labels, label));
  const std::vector<int> summed = ir::other_axes(kept, factor.tensor.ndim());
  if (summed.empty()) return ir::permute(factor.tensor, kept);
  const LabelList left = ir::picked(factor.labels, ir::other_axes(summed, factor.tensor.ndim()));
  return arranged({ir::reduce(ir::kAdd, factor.tensor, summed), left}, labels);
}

/// The factor, repeated along the labels that it lacks.
Tensor spread_over(const Labelled& factor, const LabelList& labels, const LabelSizes& sizes) {
  Shape shape;
  std::vector<int> own;
  for (const int label : labels) {
    if (ir::contains(factor.labels, label)) own.push_back(static_cast<int>(shape.size()));
    shape.push_back(sizes.at(label));
  }
  return ir::broadcast(arranged(factor, ir::picked(labels, own)), shape, own);
}

Tensor multiply_pair(const Labelled& a, const Labelled& b, const LabelList& result,
                     const LabelSizes& sizes) {
  const auto survives = [&](int label) { return ir::contains(result, label); };
  if (!std::ranges::all_of(a.labels, survives)) {
    return ir::contract(a.tensor, b.tensor, {a.labels, b.labels, result});
  }
  // With nothing to sum, an elementwise product fuses with its neighbours.
  return ir::map(ir::kMultiply, {spread_over(a, result, sizes), spread_over(b, result, sizes)});
}

double estimated_elements(const LabelList& labels, const LabelSizes& sizes) {
  double elements = 1;
  for (const int label : labels) {
    const Size& size = sizes.at(label);
    elements *= size.is_static() ? static_cast<double>(size.value()) : kTypicalSize;
  }
  return elements;
}

/// The pair whose product takes the least room beyond what it frees.
std::pair<std::size_t, std::size_t> cheapest_pair(const std::vector<Labelled>& factors,
                                                  const LabelList& result,
                                                  const LabelSizes& sizes) {
  std::pair<std::size_t, std::size_t> best{0, 1};
  std::optional<double> least;
  for (std::size_t j = 1; j < factors.size(); ++j) {
    for (std::size_t i = 0; i < j; ++i) {
      const double growth = estimated_elements(surviving_labels(factors, i, j, result), sizes) -
                            estimated_elements(factors[i].labels, sizes) -
                            estimated_elements(factors[j].labels, sizes);
      if (least && *least <= growth) continue;
      least = growth;
      best = {i, j};
    }
  }
  return best;
}

}  // namespace

Tensor sum_of_products(std::vector<Labelled> factors, const std::vector<int>& result,
                       Stretching stretching) {
  const std::string message = cannot_multiply(factors);
  Tensors tensors;
  for (const Labelled& factor : factors) tensors.push_back(factor.tensor);
  const DType dtype = ir::common_type(tensors);
  for (Labelled& factor : factors) {
    // Bools are counted, and any count but 0 is true.
    factor.tensor = ir::convert(factor.tensor, dtype == bool_ ? int64 : dtype);
    merge_repeated_labels(factor, message);
  }
  const auto stretches = [&](int label) {
    return stretching == Stretching::all_labels || ir::contains(result, label);
  };
  const LabelSizes sizes = match_sizes(factors, stretches, message);

  for (std::size_t i = 0; i < factors.size(); ++i) {
    const LabelList labels = surviving_labels(factors, i, i, result);
    factors[i] = {arranged(factors[i], labels), labels};
  }
  while (factors.size() > 1) {
    const auto [i, j] = cheapest_pair(factors, result, sizes);
    const LabelList labels = factors.size() == 2 ? result : surviving_labels(factors, i, j, result);
    factors[i] = {multiply_pair(factors[i], factors[j], labels, sizes), labels};
    factors.erase(factors.begin() + static_cast<std::ptrdiff_t>(j));
  }
  return ir::cast(arranged(factors[0], result), dtype);
}

}  // namespace croton::functions
