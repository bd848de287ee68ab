#include "ir/signature.hpp"

#include <ranges>

#include "ir/verify.hpp"

namespace croton::ir {
namespace {

using Letters = std::map<char, Size>;

/// An empty text stands for one scalar.
std::vector<std::string_view> patterns_in(std::string_view text) {
  std::vector<std::string_view> patterns;
  for (const auto pattern : std::views::split(text, ','))
    patterns.emplace_back(pattern.begin(), pattern.end());
  if (patterns.empty()) patterns.emplace_back();
  return patterns;
}

Type type_for(std::string_view pattern, Type batch, const Letters& letters) {
  for (const char letter : pattern) {
    if (letter == '#') batch.dtype = int64;
    if (letter != '#') batch.shape.push_back(letters.at(letter));
  }
  return batch;
}

bool bind(std::string_view pattern, const Type& type, const Type& batch, Letters& letters) {
  const std::string_view axes = pattern.substr(pattern.starts_with('#') ? 1 : 0);
  if (type.shape.size() != batch.shape.size() + axes.size()) return false;
  for (std::size_t i = 0; i < axes.size(); ++i)
    letters.emplace(axes[i], type.shape[batch.shape.size() + i]);
  return compatible_type(type, type_for(pattern, batch, letters));
}

}  // namespace

int Signature::batch_rank(const Tensor& first_input) const {
  return first_input.ndim() - static_cast<int>(std::min(inputs.find(','), inputs.size()));
}

std::vector<Type> Signature::result_types(const Tensors& operands, const Typed& typed) const {
  const std::vector<std::string_view> patterns = patterns_in(inputs);
  if (operands.size() != patterns.size() || batch_rank(operands[0]) < 0) return {};
  const Type batch{operands[0].dtype(), part(operands[0].shape(), 0, batch_rank(operands[0]))};
  if (batch.dtype != float32 && batch.dtype != float64 &&
      !(takes_integers && is_integer(batch.dtype)))
    return {};
  Letters letters;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!bind(patterns[i], type_of(operands[i]), batch, letters)) return {};
  }
  if (letters.contains('m') && letters.contains('n'))
    letters['k'] = minimum(letters['m'], letters['n']);
  if (!typed.fields().integers.empty()) letters['t'] = typed.fields().integers.back();

  const char* const chosen = results_for != nullptr ? results_for(typed) : nullptr;
  if (results_for != nullptr && chosen == nullptr) return {};
  std::vector<Type> types;
  for (const std::string_view pattern : patterns_in(chosen != nullptr ? chosen : results))
    types.push_back(type_for(pattern, batch, letters));
  return types;
}

}  // namespace croton::ir
