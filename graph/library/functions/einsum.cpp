#include <map>

#include "croton/products.hpp"
#include "functions/sum_of_products.hpp"

namespace croton {

using namespace functions;

namespace {

// A letter's label is its character code. The axes under an ellipsis have negative labels that end
// at -1, so that they line up from the right and sort before the letters.

/// The subscripts of one operand, or of the result.
struct Subscripts {
  std::vector<int> letters;
  /// How many letters come before the ellipsis, if there is one.
  std::optional<int> ellipsis;

  explicit Subscripts(std::string_view text) {
    for (std::size_t i = 0; i < text.size(); ++i) {
      const char each = text[i];
      if ((each >= 'a' && each <= 'z') || (each >= 'A' && each <= 'Z')) {
        letters.push_back(each);
      } else if (!ellipsis && text.substr(i, 3) == "...") {
        ellipsis = static_cast<int>(letters.size());
        i += 2;
      } else if (each != ' ') {
        ir::fail<Error>("'{}' may hold only letters and one '...'", text);
      }
    }
  }

  std::vector<int> labels(int unnamed_axes) const {
    std::vector<int> labels = letters;
    const std::vector<int> unnamed = ir::axis_range(-unnamed_axes, 0);
    labels.insert(labels.begin() + ellipsis.value_or(0), unnamed.begin(), unnamed.end());
    return labels;
  }
};

std::vector<std::string_view> split_at_commas(std::string_view text) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

Labelled labelled(const Tensor& operand, std::string_view text) {
  const Subscripts subscripts(text);
  const int unnamed_axes = operand.ndim() - static_cast<int>(subscripts.letters.size());
  if (unnamed_axes < 0 || (unnamed_axes > 0 && !subscripts.ellipsis)) {
    ir::fail<ShapeError>("'{}' does not fit the axes of {}", text, ir::describe(operand));
  }
  return {operand, subscripts.labels(unnamed_axes)};
}

using Counts = std::map<int, int>;

std::vector<int> implicit_result(const Counts& counts) {
  std::vector<int> result;
  for (const auto& [label, count] : counts) {
    if (label < 0 || count == 1) result.push_back(label);
  }
  return result;
}

std::vector<int> explicit_result(std::string_view text, const Counts& counts) {
  const Subscripts subscripts(text);
  for (const int letter : subscripts.letters) {
    if (!counts.contains(letter)) {
      ir::fail<Error>("the result's '{}' is in no operand", static_cast<char>(letter));
    }
    if (std::ranges::count(subscripts.letters, letter) > 1) {
      ir::fail<Error>("the result has '{}' more than once", static_cast<char>(letter));
    }
  }
  const int unnamed_axes = counts.empty() ? 0 : std::max(-counts.begin()->first, 0);
  if (unnamed_axes > 0 && !subscripts.ellipsis) {
    ir::fail<ShapeError>("the result, '{}', needs '...' for the operands' unnamed axes", text);
  }
  return subscripts.labels(unnamed_axes);
}

}  // namespace

Tensor einsum(std::string_view subscripts, const Tensors& operands, Site site) {
  const ir::PublicCall call("einsum", site);
  const std::size_t arrow = subscripts.find("->");
  const std::vector<std::string_view> texts = split_at_commas(subscripts.substr(0, arrow));
  if (texts.size() != operands.size()) {
    ir::fail<Error>("'{}' is for {} operands, but got {}", subscripts, texts.size(),
                    operands.size());
  }
  std::vector<Labelled> factors;
  Counts counts;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    factors.push_back(labelled(operands[i], texts[i]));
    for (const int label : factors.back().labels) ++counts[label];
  }
  const std::vector<int> result = arrow == std::string_view::npos
                                      ? implicit_result(counts)
                                      : explicit_result(subscripts.substr(arrow + 2), counts);
  return sum_of_products(std::move(factors), result, Stretching::all_labels);
}

}  // namespace croton
