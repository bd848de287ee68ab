// The operands, attributes and results of routines and composites.

#include <map>

#include "control/checkpoint.hpp"
#include "ir/verify.hpp"
#include "spatial/sliding.hpp"

namespace croton::saved {
namespace {

using namespace ir;

/// Shapes after the batch axes, with a letter per axis and commas between tensors. A tensor has the
/// first input's type, or int64 if it begins with '#'. The inputs bind their letters; k is the
/// lesser of m and n, and t the last integer.
struct Signature {
  std::string_view name;
  std::string_view inputs;
  std::string_view results;
  /// The values that each integer may have: 0 up to the digit, or any count for a '*'.
  std::string_view integers;
  bool takes_integers = false;
  /// Whether this row is for these integers. Null if it is the only one of its name.
  bool (*applies)(const std::vector<std::int64_t>& integers) = nullptr;
};

constexpr Signature kSignatures[] = {
    {"cumsum", "mn", "mn", "1"},
    {"accumulate", "mn", "mn", "3", true},
    {"recurrence", "mn,mn", "mn", "11"},
    {"argsort", "n", "#n", "1", true},
    {"top_k", "n", "#t", "1*", true},
    {"searchsorted", "m,n", "#n", "1", true},
    {"solve", "mm,mn", "mn", "1"},
    {"solve_triangular", "mm,mn", "mn", "111"},
    {"cholesky", "nn", "nn"},
    {"pinv", "mn,", "nm"},
    {"det", "nn", ""},
    {"slogdet", "nn", ","},
    {"cofactors", "nn", "nn"},
    {"qr", "mn", "mk,kn", "1", false, [](const auto& complete) { return complete[0] == 0; }},
    {"qr", "mn", "mm,mn", "1"},
    {"eigh", "nn", "n", "3", false, [](const auto& vectors) { return vectors[0] == 0; }},
    {"eigh", "nn", "n,nn", "3"},
    {"svd", "mn", "k", "31", false, [](const auto& flags) { return flags[0] == 0; }},
    {"svd", "mn", "k,mk,kn", "31", false, [](const auto& flags) { return flags[1] == 0; }},
    {"svd", "mn", "k,mm,nn", "31"},
};

using Letters = std::map<char, Size>;

bool match(std::string_view patterns, const std::vector<Type>& types, const Type& batch,
           Letters& letters) {
  if (std::ranges::count(patterns, ',') + 1 != std::ssize(types)) return false;
  for (const Type& type : types) {
    std::string_view pattern = patterns.substr(0, patterns.find(','));
    patterns.remove_prefix(std::min(pattern.size() + 1, patterns.size()));
    Type wanted = batch;
    if (pattern.starts_with('#')) {
      wanted.dtype = int64;
      pattern.remove_prefix(1);
    }
    if (type.shape.size() != batch.shape.size() + pattern.size()) return false;
    for (const char letter : pattern)
      wanted.shape.push_back(
          letters.emplace(letter, type.shape[wanted.shape.size()]).first->second);
    if (!compatible_type(type, wanted)) return false;
  }
  return true;
}

bool is_within(std::int64_t integer, char most) {
  return integer >= 0 && (most == '*' || integer <= most - '0');
}

bool has_signature(const Node& node) {
  const std::vector<std::int64_t>& integers = node.attributes.integers;
  const auto* const row = std::ranges::find_if(kSignatures, [&](const Signature& signature) {
    return signature.name == node.primitive->name &&
           std::ranges::equal(integers, signature.integers, is_within) &&
           (signature.applies == nullptr || signature.applies(integers));
  });
  if (row == std::end(kSignatures)) return false;
  const Type& first = type_of(node.inputs[0]);
  const bool is_integer_taken = row->takes_integers && is_integer(first.dtype);
  const int batch_rank =
      node.inputs[0].ndim() - static_cast<int>(std::min(row->inputs.find(','), row->inputs.size()));
  if (batch_rank < 0 || (first.dtype != float32 && first.dtype != float64 && !is_integer_taken) ||
      node.attributes.axes != std::vector(node.op == Op::routine ? 1 : 0, batch_rank)) {
    return false;
  }
  const Type batch{first.dtype, part(first.shape, 0, batch_rank)};
  Letters letters;
  if (!match(row->inputs, types_of(node.inputs), batch, letters)) return false;
  if (letters.contains('m')) letters['k'] = minimum(letters['m'], letters['n']);
  if (!integers.empty()) letters['t'] = integers.back();
  return match(row->results, node.types, batch, letters);
}

/// The direction may have more batch axes in front.
bool cofactor_change_fits(const Node& node) {
  if (node.inputs.size() != 2 || !node.attributes.axes.empty()) return false;
  const Type& a = type_of(node.inputs[0]);
  const Type& direction = type_of(node.inputs[1]);
  return (a.dtype == float32 || a.dtype == float64) && a.shape.size() >= 2 &&
         direction.shape.size() >= a.shape.size() && alike(node.types, {direction}) &&
         !provably_differ(node.inputs[0].shape(-2), node.inputs[0].shape(-1)) &&
         compatible_type(
             a, {direction.dtype, part(direction.shape, direction.shape.size() - a.shape.size())});
}

bool fits_along_axes(const Node& node, bool drops_axes) {
  const std::vector<int>& axes = node.attributes.axes;
  Type type = type_of(node.inputs[0]);
  if (node.inputs.size() != 1 || !is_floating(type.dtype) ||
      !are_rising_axes(axes, type.shape.size())) {
    return false;
  }
  if (drops_axes) type.shape = picked(type.shape, other_axes(axes, node.inputs[0].ndim()));
  return alike(node.types, {type});
}

/// Empty unless the attributes are those of slides, followed by `more` integers.
spatial::Slides checked_slides(const Attributes& attributes, std::size_t more) {
  const std::size_t count = attributes.sizes.size() / 5;
  if (count > 3 || attributes.sizes.size() != 5 * count ||
      attributes.integers.size() != 2 * count + more || !attributes.axes.empty()) {
    return {};
  }
  const auto is_positive = [](std::int64_t step) { return step > 0; };
  if (!std::ranges::all_of(part(attributes.integers, 0, 2 * count), is_positive)) return {};
  return spatial::slides_of(attributes);
}

bool pool_fits(const Node& node) {
  const bool is_mean = node.primitive == &spatial::kAvgPool;
  const spatial::Slides slides = checked_slides(node.attributes, is_mean ? 1 : 0);
  const Type& x = type_of(node.inputs[0]);
  const auto has_taps = [](const spatial::Slide& slide) {
    return slide.length.is_static() && slide.length.value() > 0;
  };
  if (node.inputs.size() != 1 || slides.empty() || slides.size() > x.shape.size() ||
      !std::ranges::all_of(slides, has_taps) || (is_mean && !is_floating(x.dtype))) {
    return false;
  }
  const Shape leading = part(x.shape, 0, x.shape.size() - slides.size());
  return compatible(x.shape, joined(leading, each(slides, &spatial::Slide::size))) &&
         alike(node.types, {{x.dtype, joined(leading, each(slides, &spatial::Slide::count))}});
}

bool convolution_fits(const Node& node) {
  const spatial::Slides slides = checked_slides(node.attributes, 1);
  if (node.inputs.size() != 2 || node.types.size() != 1 || slides.empty()) return false;
  // All three kinds relate an input, a kernel and an output, and give one of them.
  std::vector<Type> types = joined(types_of(node.inputs), node.types);
  if (node.primitive == &spatial::kConvInputGradient) std::swap(types[0], types[2]);
  if (node.primitive == &spatial::kConvKernelGradient) std::swap(types[1], types[2]);
  const std::int64_t groups = node.attributes.integers.back();
  const DType dtype = types[0].dtype;
  if (groups < 1 || !is_product(node.attributes.scalar, dtype) || types[0].shape.size() < 2 ||
      types[1].shape.size() < 2) {
    return false;
  }
  const Size& items = types[0].shape[0];
  const Size& outputs = types[1].shape[0];
  const Size& per_group = types[1].shape[1];
  return alike(types,
               {{dtype, joined({items, per_group * groups}, each(slides, &spatial::Slide::size))},
                {dtype, joined({outputs, per_group}, each(slides, &spatial::Slide::length))},
                {dtype, joined({items, outputs}, each(slides, &spatial::Slide::count))}});
}

}  // namespace

bool library_call_fits(const Node& node) {
  if (node.inputs.empty()) return false;
  const std::string_view name = node.primitive->name;
  if (name.starts_with("conv")) return convolution_fits(node);
  if (node.attributes.scalar != nullptr) return false;
  if (name.ends_with("_pool")) return pool_fits(node);
  if (!node.attributes.sizes.empty()) return false;
  if (node.primitive == &kDelay) return alike(node.types, {type_of(node.inputs[0])});
  if (name.ends_with("softmax")) return fits_along_axes(node, false);
  if (name == "logsumexp") return fits_along_axes(node, true);
  if (name == "norm")
    return has_type(node.attributes.value, {float64, {}}) && fits_along_axes(node, true);
  return name == "cofactor_change" ? cofactor_change_fits(node) : has_signature(node);
}

}  // namespace croton::saved
