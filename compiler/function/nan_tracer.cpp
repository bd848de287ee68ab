#include "function/nan_tracer.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "ir/provenance.hpp"
#include "scalar/scalar_op.hpp"
#include "values/extents.hpp"
#include "values/text.hpp"

namespace croton::compiler {
namespace {

constexpr std::uint32_t kNew = 0;
constexpr std::uint32_t kGiven = 1;
constexpr std::uint32_t kFirstMaker = 2;
/// The payload of a float32, which is the top of a float64's.
constexpr std::uint32_t kLastTag = (1U << 22U) - 1;
constexpr unsigned kTagShift = 29;
constexpr std::size_t kMostDetailed = 100000;

bool is_nan_at(const Array& array, std::int64_t position) {
  return is_floating(array.dtype()) && std::isnan(runtime::load(array, position).real);
}

bool holds_infinity(const Array& array) {
  for (std::int64_t i = 0; is_floating(array.dtype()) && i < array.size(); ++i) {
    if (std::isinf(runtime::load(array, i).real)) return true;
  }
  return false;
}

/// `array`, or a copy in which each NaN that `needs_tag` has the tag that `tag_for` gives.
template <class Test, class Choice>
Array tagged(const Array& array, const Test& needs_tag, const Choice& tag_for) {
  Array result = array;
  for (std::int64_t i = 0; is_floating(array.dtype()) && i < array.size(); ++i) {
    if (!is_nan_at(array, i) || !needs_tag(i)) continue;
    const std::uint64_t payload = std::uint64_t{tag_for(i)} << kTagShift;
    if (runtime::is_half(array.dtype())) continue;
    if (result.data() == array.data()) result = array.copy();
    // The sign stays, since copysign shows it.
    const double nan = std::bit_cast<double>(std::bit_cast<std::uint64_t>(double{NAN}) | payload);
    runtime::store(result, i, {.real = std::copysign(nan, runtime::load(array, i).real)});
  }
  return result;
}

/// Formulas and rules spell "outside the domain" with a constant. Any other is the user's own.
bool is_formula_constant(const ir::Origin& origin) {
  const ir::ScalarOp* op = ir::find_scalar_op(origin.operation != nullptr ? origin.operation : "");
  return origin.derivative || (op != nullptr && op != &ir::kWhere);
}

/// ", as sqrt(-1) at [2]"
std::string detail_of(const ir::Node& node, const ir::Arrays& inputs, const Array& result,
                      std::int64_t position) {
  std::string text;
  if (node.op == ir::Op::map) {
    std::vector<std::string> operands;
    for (const Array& input : inputs)
      operands.push_back(runtime::text_of(runtime::load(input, position), input.dtype()));
    const ir::ScalarOp* op = node.attributes.scalar;
    text = fmt::format(", as {}({})", op == &ir::kChain ? "multiply" : op->name,
                       fmt::join(operands, ", "));
  }
  runtime::Extents index = result.shape();
  for (auto size = index.rbegin(); size != index.rend(); ++size)
    position /= std::exchange(*size, position % *size);
  return index.empty() ? text : text + " at " + runtime::describe(index);
}

}  // namespace

ir::Arrays NanTracer::as_given(ir::Arrays arrays) {
  for (Array& array : arrays)
    array = tagged(array, [](std::int64_t) { return true; }, [](std::int64_t) { return kGiven; });
  return arrays;
}

NanTracer::Call NanTracer::call_of(const ir::Origin& origin) {
  return {origin.site.file, origin.site.line, origin.operation, origin.derivative};
}

std::optional<NanTracer::Tag> NanTracer::tag_at(const Array& array, std::int64_t position) const {
  if (!is_nan_at(array, position)) return std::nullopt;
  if (runtime::is_half(array.dtype())) return in_halves_;
  const auto bits = std::bit_cast<std::uint64_t>(runtime::load(array, position).real);
  const auto tag = static_cast<Tag>(bits >> kTagShift) & kLastTag;
  return tag < kFirstMaker + makers_.size() ? tag : kNew;
}

NanTracer::Tag NanTracer::first_tag(const ir::Arrays& arrays) const {
  for (const Array& array : arrays) {
    for (std::int64_t i = 0; is_floating(array.dtype()) && i < array.size(); ++i) {
      if (const auto tag = tag_at(array, i)) return *tag;
    }
  }
  return kNew;
}

const ir::Origin* NanTracer::source_of_infinity(const ir::Node& node,
                                                const ir::Arrays& inputs) const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto found = infinities_.find(&ir::node_of(node.inputs[i]));
    if (found != infinities_.end() && holds_infinity(inputs[i])) return found->second;
  }
  return nullptr;
}

NanTracer::Tag NanTracer::blame(const ir::Node& node, const ir::Arrays& inputs, const Array& result,
                                std::int64_t position) {
  if (node.op == ir::Op::constant && !is_formula_constant(node.origin)) return kGiven;
  for (std::size_t i = 0; node.op == ir::Op::map && i < inputs.size(); ++i) {
    if (const auto tag = tag_at(inputs[i], position)) return *tag;
  }
  const auto tag = static_cast<Tag>(std::min<std::size_t>(kFirstMaker + makers_.size(), kLastTag));
  const bool is_constant = node.op == ir::Op::constant;
  const bool is_shared = is_constant || makers_.size() >= kMostDetailed;
  if (is_shared && !shared_tags_.emplace(&node, tag).second) return shared_tags_.at(&node);
  std::string detail = is_shared ? "" : detail_of(node, inputs, result, position);
  if (is_constant) detail = ", from an operand outside its domain";
  if (infinity_ != nullptr && call_of(*infinity_) != call_of(node.origin))
    detail += "; an infinity came from " + ir::describe(std::vector{*infinity_});
  makers_.push_back({node.origin, std::move(detail), is_constant});
  return tag;
}

void NanTracer::operator()(const ir::Node& node, const ir::Arrays& inputs, ir::Arrays& results) {
  const Tag taken = first_tag(inputs);
  const bool is_own =
      taken >= kFirstMaker && call_of(makers_[taken - kFirstMaker].origin) == call_of(node.origin);
  if (taken != kNew && !is_own) taken_in_.emplace(call_of(node.origin), taken);
  infinity_ = source_of_infinity(node, inputs);
  if (std::ranges::any_of(results, holds_infinity) && !ir::is_control_flow(node.op)) {
    const bool is_first = std::ranges::none_of(inputs, holds_infinity);
    infinities_[&node] = is_first ? &node.origin : infinity_;
  }
  const bool is_cast = node.attributes.scalar == &ir::kCast;
  for (Array& result : results) {
    const auto needs_tag = [&](std::int64_t i) {
      return is_cast || node.op == ir::Op::constant || tag_at(result, i) == kNew;
    };
    result = tagged(result, needs_tag, [&](std::int64_t i) {
      // A routine may answer a NaN with one of its own.
      const Tag tag =
          node.op == ir::Op::routine && taken != kNew ? taken : blame(node, inputs, result, i);
      if (runtime::is_half(result.dtype())) in_halves_ = tag;
      return tag;
    });
  }
}

void NanTracer::refuse_new_nan(const ir::Arrays& results) const {
  std::optional<Tag> earliest;
  for (const Array& result : results) {
    for (std::int64_t i = 0; is_floating(result.dtype()) && i < result.size(); ++i) {
      Tag tag = tag_at(result, i).value_or(kNew);
      // A formula also gives its constant for an operand that was NaN already.
      for (std::size_t hops = 0; tag >= kFirstMaker && hops < makers_.size(); ++hops) {
        const Maker& maker = makers_[tag - kFirstMaker];
        const auto source = taken_in_.find(call_of(maker.origin));
        if (!maker.is_constant || source == taken_in_.end()) break;
        tag = source->second;
      }
      if (tag >= kFirstMaker) earliest = std::min(earliest.value_or(tag), tag);
    }
  }
  if (!earliest) return;
  const Maker& maker = makers_[*earliest - kFirstMaker];
  throw Error(maker.origin.site, fmt::format("{}: made the first NaN{}",
                                             ir::operation_of(maker.origin), maker.detail));
}

}  // namespace croton::compiler
