// The public loops and branches: what users pass, checked and fitted to the builders.

#include "croton/control_flow.hpp"

#include "complex/parts.hpp"
#include "control/control.hpp"
#include "control/parcel.hpp"
#include "croton/operators.hpp"
#include "ir/coerce.hpp"

namespace croton {
namespace {

using namespace ir;

template <class Callable, class... Arguments>
auto call_body(const Callable& callable, const Arguments&... arguments) {
  const OriginScope inside({.depth = static_cast<std::uint16_t>(current_origin().depth + 1)});
  return callable(arguments...);
}

/// A number among the first carries takes the type that the steps give it. One carry may take it
/// from another, so the step is tried until none changes.
Tensors typed_carries(Tensors init, const TensorFunction& step) {
  for (bool changed = true; changed && std::ranges::any_of(init, is_weak);) {
    Tensors trial = placeholders(types_of(init));
    for (std::size_t i = 0; i < init.size(); ++i)
      trial[i] = with_weakness(trial[i], is_weak(init[i]));
    const Tensors next = step(trial);
    changed = false;
    for (std::size_t i = 0; i < init.size() && i < next.size(); ++i) {
      if (!is_weak(init[i])) continue;
      const Tensor typed =
          stretch(convert(init[i], common_type({init[i], next[i]})), next[i].shape());
      changed = changed || !is_weak(next[i]) || type_of(typed) != type_of(init[i]);
      init[i] = with_weakness(typed, is_weak(next[i]));
    }
  }
  for (Tensor& carry : init) carry = with_weakness(carry, false);
  return init;
}

/// A loop's carries, in parcels where the steps change their sizes.
class Carries {
 public:
  explicit Carries(Tensors init) : init_(std::move(init)) {
    for (const Tensor& carry : init_) parcels_.emplace_back(type_of(carry));
  }

  /// Runs `loop` on the wrapped carries, and again whenever its step shows another size to vary.
  /// Gives the carries, and then the loop's other results.
  Tensors through(const TensorFunction& loop) {
    while (true) {
      Tensors wrapped;
      for (std::size_t i = 0; i < init_.size(); ++i)
        wrapped = joined(std::move(wrapped), parcels_[i].wrap(init_[i]));
      try {
        return unwrapped(loop(wrapped));
      } catch (const AxisOpened&) {
        continue;
      }
    }
  }

  Tensors unwrapped(const Tensors& wrapped) const { return unwrap_all(parcels_, wrapped); }

  /// The step gave `next` for `before`, which are its `parameters` unwrapped.
  Tensors rewrapped(const Tensors& next, const Tensors& before, const Tensors& parameters) {
    if (next.size() != init_.size()) {
      fail<ShapeError>("the step must give {} carries, as it got, but gave {}", init_.size(),
                       next.size());
    }
    bool has_opened = false;
    for (std::size_t i = 0; i < next.size(); ++i)
      has_opened = open_axes(i, before[i], next[i], parameters) || has_opened;
    if (has_opened) throw AxisOpened();
    Tensors wrapped;
    for (std::size_t i = 0; i < next.size(); ++i) {
      const Type type = parcels_[i].type_for(is_weak(next[i]) ? before[i] : next[i]);
      const Tensor value = fitted(next[i], type, role_of(i));
      wrapped = joined(wrapped, parcels_[i].wrap(value, parameters[wrapped.size()]));
    }
    return wrapped;
  }

 private:
  struct AxisOpened {};

  static std::string role_of(std::size_t carry) {
    return fmt::format("carry {} after a step", carry);
  }

  bool open_axes(std::size_t i, const Tensor& before, const Tensor& next,
                 const Tensors& parameters) {
    if (next.ndim() != before.ndim() || is_weak(next)) return false;
    bool has_opened = false;
    for (const int axis : axis_range(next.ndim())) {
      const Size& size = next.shape()[axis];
      const bool is_newly_measured =
          depends_on_data(size) && !depends_on_data(init_[i].shape()[axis]);
      const bool varies =
          size != before.shape()[axis] && (is_newly_measured || varies_with(size, parameters));
      if (parcels_[i].is_open(axis)) {
        // Then the first step only broadcast it, which is more likely a mistake.
        if (!varies) fail<ShapeError>("{}", mismatches_.at(i));
      } else if (varies || differ_in_general(size, before.shape()[axis])) {
        parcels_[i].open(axis, fresh_room());
        mismatches_.emplace(i, fmt::format("{} must have shape {}, but has {}", role_of(i),
                                           describe(before.shape()), describe(next.shape())));
        has_opened = true;
      }
    }
    return has_opened;
  }

  Tensors init_;
  std::vector<Parcel> parcels_;
  std::map<std::size_t, std::string> mismatches_;
};

/// The same result of both branches, in one type.
Parcel parcel_for(Tensor& first, Tensor& second, const std::string& role) {
  const DType dtype = common_type({first, second});
  Parcel parcel({dtype, (is_weak(first) ? second : first).shape()});
  for (int axis = 0; first.ndim() == second.ndim() && axis < first.ndim(); ++axis) {
    const Size& a = first.shape()[axis];
    const Size& b = second.shape()[axis];
    const bool is_measured = depends_on_data(a) || depends_on_data(b);
    if (a == b || !(is_measured || differ_in_general(a, b))) continue;
    const Tensor buffer = buffer_behind(first);
    const bool stays =
        buffer.defined() && buffer.is(buffer_behind(second)) && needs_room(buffer.shape(axis));
    parcel.open(axis, stays ? buffer.shape(axis) : is_measured ? fresh_room() : maximum(a, b));
  }
  for (Tensor* result : {&first, &second}) {
    *result = fitted(with_weakness(convert(*result, dtype), is_weak(*result)),
                     parcel.type_for(*result), role);
  }
  return parcel;
}

Tensor truth_of(const Tensor& test) {
  if (!std::ranges::all_of(test.shape(), [](const Size& size) { return size == 1; })) {
    fail<ShapeError>("the test must be a scalar, but has shape {}: use any, all or where",
                     describe(test.shape()));
  }
  return cast(reshape(test, {}), bool_);
}

}  // namespace

std::pair<Tensors, Tensors> scan(const ScanStep& step, const Tensors& init, const Tensors& xs,
                                 const ScanOptions& options, Site site) {
  const PublicCall call("scan", site);
  if (xs.empty() && !options.length) fail<ShapeError>("needs a sequence or a length");
  std::vector<Type> row_types = types_of(xs);
  for (Type& type : row_types) {
    if (type.shape.empty())
      fail<ShapeError>("a sequence needs an axis to run along, but one is a scalar");
    type.shape = part(type.shape, 1);
  }
  const Size length = options.length ? *options.length : xs[0].shape()[0];
  Tensors sequences;
  for (const Tensor& x : xs) {
    sequences.push_back(
        conform(x, joined({length}, part(x.shape(), 1)), "the sequences must be equally long"));
  }
  const Tensors valid = require_valid({length});
  if (!valid.empty()) sequences.push_back(after(iota({length}), valid));

  const Tensors first = typed_carries(init, [&](const Tensors& trial) {
    return call_body(step, trial, placeholders(row_types)).first;
  });
  Carries carries(in_parts(first));
  Tensors rows;
  const auto run_step = [&](const Tensors& parameters) {
    const Tensors parts = carries.unwrapped(parameters);
    const Tensors own = from_parts(parts, joined(first, xs));
    const auto [next, ys] =
        call_body(step, part(own, 0, init.size()), part(own, init.size(), init.size() + xs.size()));
    rows = ys;
    return joined(carries.rewrapped(in_parts(next, first), parts, parameters), in_parts(ys));
  };
  const Tensors parts = carries.through([&](const Tensors& wrapped) {
    return scan_nodes(run_step, wrapped, in_parts(sequences), length, options.reverse);
  });
  const Tensors results = from_parts(parts, joined(first, rows));
  return {part(results, 0, init.size()), part(results, init.size())};
}

std::pair<Tensor, Tensor> scan(
    const std::function<std::pair<Tensor, Tensor>(const Tensor& carry, const Tensor& x)>& step,
    const Operand& init, const Operand& xs, const ScanOptions& options) {
  const auto on_lists = [&](const Tensors& carry, const Tensors& x) {
    const auto [next, y] = step(carry[0], x[0]);
    return std::pair<Tensors, Tensors>{{next}, {y}};
  };
  const auto [carry, ys] = scan(on_lists, Tensors{init}, Tensors{xs}, options, init.site());
  return {carry[0], ys[0]};
}

Tensors while_loop(const std::function<Tensor(const Tensors&)>& test,
                   const std::function<Tensors(const Tensors&)>& step, const Tensors& init,
                   const WhileOptions& options, Site site) {
  const PublicCall call("while_loop", site);
  const Tensors first =
      typed_carries(init, [&](const Tensors& trial) { return call_body(step, trial); });
  Carries carries(in_parts(first));
  const auto run_test = [&](const Tensors& own) {
    const Tensor go_on =
        truth_of(call_body(test, from_parts(carries.unwrapped(part(own, 1)), first)));
    if (!options.max_steps) return Tensors{go_on};
    const Tensor given = count_behind(*options.max_steps);
    return Tensors{go_on & (own[0] < (given.defined() ? Operand(given) : *options.max_steps))};
  };
  const auto run_step = [&](const Tensors& own) {
    const Tensors before = carries.unwrapped(part(own, 1));
    return carries.rewrapped(in_parts(call_body(step, from_parts(before, first)), first), before,
                             part(own, 1));
  };
  const Tensors last = carries.through(
      [&](const Tensors& wrapped) { return part(while_nodes(run_test, run_step, wrapped), 1); });
  return from_parts(last, first);
}

Tensor while_loop(const std::function<Tensor(const Tensor&)>& test,
                  const std::function<Tensor(const Tensor&)>& step, const Operand& init,
                  const WhileOptions& options) {
  return while_loop([&](const Tensors& in) { return test(in[0]); },
                    [&](const Tensors& in) { return Tensors{step(in[0])}; }, Tensors{init}, options,
                    init.site())[0];
}

Tensors cond(const Operand& test, const std::function<Tensors()>& if_true,
             const std::function<Tensors()>& if_false) {
  const PublicCall call("cond", test.site());
  std::vector<Parcel> parcels;
  Tensors like;
  const Tensors wrapped = cond_nodes(truth_of(test), [&] {
    Tensors first = call_body(if_true);
    Tensors second = call_body(if_false);
    if (first.size() != second.size()) {
      fail<ShapeError>("one branch gives {} results and the other {}", first.size(), second.size());
    }
    for (std::size_t i = 0; i < first.size(); ++i)
      like.push_back(is_complex(first[i].dtype()) ? first[i] : second[i]);
    first = in_parts(first, like);
    second = in_parts(second, like);
    std::vector<Tensors> results(2);
    for (std::size_t i = 0; i < first.size(); ++i) {
      parcels.push_back(
          parcel_for(first[i], second[i], fmt::format("result {} of each branch", i)));
      results = {joined(std::move(results[0]), parcels[i].wrap(first[i])),
                 joined(std::move(results[1]), parcels[i].wrap(second[i]))};
    }
    return results;
  });
  return from_parts(unwrap_all(parcels, wrapped), like);
}

Tensor cond(const Operand& test, const std::function<Tensor()>& if_true,
            const std::function<Tensor()>& if_false) {
  return cond(test, [&] { return Tensors{if_true()}; }, [&] { return Tensors{if_false()}; })[0];
}

}  // namespace croton
