#include "function/binder.hpp"

#include <utility>

#include "function/memory_limit.hpp"
#include "ir/build.hpp"
#include "primitives/printing.hpp"

namespace croton::compiler {

using namespace ir;

namespace {

/// Sizes that overflow are a ShapeError.
bool may_be_for_room(const Error& error) {
  return dynamic_cast<const MemoryError*>(&error) != nullptr ||
         dynamic_cast<const BeyondMemoryLimit*>(&error) != nullptr ||
         dynamic_cast<const ShapeError*>(&error) != nullptr;
}

}  // namespace

std::shared_ptr<const Binding> Binder::bind(std::span<const ArrayView> arguments) const {
  check_types(arguments);
  // Never wait: a forked child may have inherited the lock.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  const auto same_shape = [](const runtime::Extents& shape, const ArrayView& argument) {
    return std::ranges::equal(shape, argument.shape);
  };
  if (lock && last_ && std::ranges::equal(last_->argument_shapes, arguments, same_shape) &&
      last_->least_rooms == rooms_.remembered())
    return last_;
  auto binding = std::make_shared<const Binding>(bind_afresh(arguments));
  if (lock) last_ = binding;
  return binding;
}

void Binder::with_enough_room(std::span<const ArrayView> arguments,
                              const std::function<void(const Binding&)>& attempt) const {
  const std::shared_ptr<const Binding> first = bind(arguments);
  if (program_.rooms.empty()) return attempt(*first);
  RoomChooser::Least least = first->least_rooms;
  std::optional<Shortage> shortage;
  bool has_forgotten = false;
  for (PrintedOnce printed;; printed.start_again()) {
    try {
      return least == first->least_rooms ? attempt(*first) : attempt(with_results(*first, least));
    } catch (const Shortage& found) {
      least = rooms_.grow(*least, shortage.emplace(found));
    } catch (const Error& error) {
      if (!may_be_for_room(error)) throw;
      // What other calls needed, and what is spare, must not make this one fail.
      if (std::exchange(has_forgotten, true)) {
        least = shortage ? rooms_.trim(*least, *shortage) : nullptr;
      } else {
        least = rooms_.forget();
        shortage.reset();
      }
      if (least) continue;
      rooms_.forget();
      throw;
    }
  }
}

runtime::Extents Binder::with_rooms(const runtime::Extents& size_values) const {
  if (program_.rooms.empty()) return size_values;
  SizeMap sizes;
  for (std::size_t i = 0; i < size_values.size(); ++i)
    sizes[program_.sizes[i].symbol] = size_values[i];
  return joined(size_values, rooms_.choose(*rooms_.remembered(), sizes));
}

void Binder::check_types(std::span<const ArrayView> arguments) const {
  const Tensors& inputs = program_.declared;
  if (arguments.size() != inputs.size()) {
    std::string names;
    const std::size_t hidden = program_.resizable.size();
    for (const Tensor& input : part(inputs, 0, inputs.size() - hidden))
      names +=
          (names.empty() ? " (" : ", ") + (input.name().empty() ? describe(input) : input.name());
    fail_at<Error>(origin_,
                   fmt::format("takes {} arguments{}{}, but got {}", inputs.size() - hidden, names,
                               names.empty() ? "" : ")", arguments.size() - hidden));
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const DType wanted = type_of(inputs[i]).dtype;
    if (arguments[i].dtype == wanted || can_cast(arguments[i].dtype, wanted)) continue;
    throw DTypeError(
        node_of(inputs[i]).origin.site,
        fmt::format("{0} is {1}, but got {2}, which does not convert safely: pass "
                    "array.astype(\"{1}\"), or declare the input as {2}",
                    input_title(inputs, i), name_of(wanted), name_of(arguments[i].dtype)));
  }
}

Binding Binder::bind_afresh(std::span<const ArrayView> arguments) const {
  const OriginScope of_function(origin_);
  const Tensors& inputs = program_.declared;
  const auto refuse = [&](std::size_t i, const std::string& reason) {
    throw ShapeError(
        node_of(inputs[i]).origin.site,
        fmt::format("{} has shape {}, but got {}{}", input_title(inputs, i),
                    describe(inputs[i].shape()), runtime::describe(arguments[i].shape), reason));
  };
  Binding binding;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (arguments[i].shape.size() != inputs[i].shape().size()) refuse(i, "");
    binding.argument_shapes.emplace_back(arguments[i].shape.begin(), arguments[i].shape.end());
  }
  for (const SizeParameter& parameter : program_.sizes) {
    binding.size_values.push_back(arguments[parameter.input].shape[parameter.axis]);
    binding.sizes.emplace(parameter.symbol, binding.size_values.back());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    for (const int axis : axis_range(inputs[i].ndim())) {
      const Size& size = inputs[i].shape()[axis];
      const std::int64_t wanted = value_of(size, binding.sizes);
      if (wanted == arguments[i].shape[axis]) continue;
      refuse(i, size.is_static()
                    ? ""
                    : fmt::format(", while {} is {} in this call", size.text(), wanted));
    }
  }
  for (const NodePtr& requirement : program_.requirements) {
    requirement->primitive->evaluate({*requirement, {}, binding.sizes});
  }
  return with_results(std::move(binding), rooms_.remembered());
}

Binding Binder::with_results(Binding binding,
                             std::shared_ptr<const runtime::Extents> least_rooms) const {
  const OriginScope of_function(origin_);
  binding.size_values.resize(program_.sizes.size());
  if (least_rooms)
    binding.size_values = joined(binding.size_values, rooms_.choose(*least_rooms, binding.sizes));
  binding.least_rooms = std::move(least_rooms);
  binding.result_shapes.clear();
  for (const Tensor& result : part(program_.graph.outputs, 0, program_.result_count())) {
    const OriginScope scope(node_of(result).origin);
    Shape bounds = result.shape();
    for (Size& size : bounds) size = upper_bound(size);
    binding.result_shapes.push_back(value_of(bounds, binding.sizes));
    try {
      runtime::element_count(binding.result_shapes.back());
    } catch (const ShapeError& error) {
      fail<ShapeError>("{}", error.what());
    }
  }
  return binding;
}

}  // namespace croton::compiler
