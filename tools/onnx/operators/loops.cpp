// Loop and Scan. What Croton's own loops cannot hold is unrolled instead.

#include "control/control.hpp"
#include "operators/common.hpp"

namespace croton::onnx {
namespace {

constexpr std::int64_t kMostUnrolledSteps = 4096;
/// So few steps are unrolled for the sake of static shapes.
constexpr std::int64_t kFewSteps = 64;
/// A loop that may stop early reserves memory for the outputs of up to so many steps.
constexpr std::int64_t kMostReservedSteps = 4096;

bool shape_varies(const Shape& shape, const Tensors& parameters) {
  return std::ranges::any_of(shape,
                             [&](const Size& size) { return ir::varies_with(size, parameters); });
}

/// Croton's loops let a carry's size change only if it depends on the carries, and take any other
/// change for a mistake. So this measures such a size from the step's number.
Tensor with_changes_measured(const Tensor& next, const Tensor& before, const Tensors& state) {
  if (next.ndim() != before.ndim()) return next;
  Shape shape = next.shape();
  for (const int axis : ir::axis_range(next.ndim())) {
    Size& size = shape[axis];
    if (size != before.shape(axis) && !ir::varies_with(size, state))
      size = ir::measure(ir::after(ir::size_value(size), {state[0]}), size);
  }
  return ir::slice(next, ir::Region::whole(shape));
}

class Loop {
 public:
  explicit Loop(Call& call)
      : call_(call),
        body_(call.graph("body")),
        initial_(call.values(2)),
        limit_(call.has(0) ? ir::cast(call.scalar(0), int64) : Tensor()),
        starts_(call.has(1) ? truth_of(call[1]) : ones({}, bool_)) {
    if (body_.inputs.size() != 2 + initial_.size() || body_.outputs.size() <= initial_.size())
      call.damaged("has a body that does not match its inputs");
  }

  Values translate() {
    const auto roll = [&] { return rolled(); };
    const auto unroll = [&] { return unrolled(); };
    // Unrolled, a sequence may hold tensors of any shapes.
    return std::ranges::any_of(initial_, &Value::is_sequence) ? call_.either(unroll, roll)
                                                              : call_.either(roll, unroll);
  }

 private:
  struct Step {
    Tensor goes_on;
    Values carries;
    Tensors rows;
  };

  /// The body runs only while the condition holds, so it is given a constant for it.
  Step step(const Tensor& index, const Values& carries) {
    const auto as_declared = [&](int input, const Tensor& scalar) {
      return ir::reshape(scalar, Shape(body_.inputs[input].shape.value_or(Shape()).size(), 1));
    };
    const Values out = call_.run(
        "body",
        ir::joined(Values{as_declared(0, index), as_declared(1, ones({}, bool_))}, carries));
    return {truth_of(out[0]), ir::part(out, 1, 1 + carries.size()),
            tensors_of(ir::part(out, 1 + carries.size()))};
  }

  Values unrolled() {
    const std::int64_t limit = limit_.defined() ? call_.fixed_integer(0) : INT64_MAX;
    Step last{starts_, initial_};
    std::vector<Tensors> stacks(body_.outputs.size() - 1 - initial_.size());
    for (std::int64_t i = 0; i < limit && fixed_truth(call_, last.goes_on); ++i) {
      if (i == kMostUnrolledSteps)
        ir::fail<Error>("the loop must be unrolled, and has more than the limit of {} steps", i);
      last = step(ir::size_value(i), last.carries);
      for (std::size_t k = 0; k < stacks.size(); ++k) stacks[k].push_back(last.rows[k]);
    }
    for (const Tensors& rows : stacks) last.carries.emplace_back(stack(rows));
    return last.carries;
  }

  // A rolled loop carries a sequence as the stack of its tensors.

  Tensors as_tensors(const Values& carries) {
    Tensors tensors;
    for (std::size_t i = 0; i < carries.size(); ++i) {
      tensors.push_back(initial_[i].is_sequence() ? stacked_items(call_, carries[i])
                                                  : tensors_of({carries[i]})[0]);
    }
    return tensors;
  }

  /// What follows the carries stays a tensor.
  Values as_values(const Tensors& tensors) const {
    Values values = values_of(tensors);
    for (std::size_t i = 0; i < initial_.size(); ++i) {
      if (initial_[i].is_sequence()) values[i] = Value::stacked_sequence(tensors[i]);
    }
    return values;
  }

  /// Only a step shows the shape of the tensors in a sequence that starts empty.
  Tensors first_carries() {
    const Tensor index = ir::placeholder({int64, {}});
    std::optional<Step> trial;
    Values carries = initial_;
    for (std::size_t i = 0; i < carries.size(); ++i) {
      if (!carries[i].items || !carries[i].items->empty()) continue;
      if (!trial) trial = step(index, initial_);
      ir::Type type = ir::type_of(stacked_items(call_, trial->carries[i]));
      type.shape[0] = 0;
      if (shape_varies(type.shape, {index}))
        ir::fail<ShapeError>("the tensors that a loop puts in a sequence must have one shape");
      carries[i] = Value::stacked_sequence(ir::zeros_of(type));
    }
    return as_tensors(carries);
  }

  Values rolled() {
    const Tensors initial = first_carries();
    const Tensors parameters =
        ir::placeholders(ir::joined({ir::Type{int64, {}}}, ir::types_of(initial)));
    const Step trial = step(parameters[0], as_values(ir::part(parameters, 1)));
    const bool keeps_shapes = ir::types_of(as_tensors(trial.carries)) == ir::types_of(initial) &&
                              std::ranges::none_of(trial.rows, [&](const Tensor& row) {
                                return shape_varies(row.shape(), parameters);
                              });
    const bool is_counted = limit_.defined() && known_truth(call_, starts_) == true &&
                            known_truth(call_, trial.goes_on) == true;
    const std::optional<Size> limit = limit_.defined() ? call_.known_size(limit_) : std::nullopt;
    const auto is_static_up_to = [&](std::int64_t most) {
      return limit && limit->is_static() && limit->value() <= most;
    };
    const auto as_while = [&] { return as_while_loop(initial, trial.rows); };
    if (!keeps_shapes) {
      if (!is_counted || !is_static_up_to(kFewSteps)) return as_while();
      return call_.either([&] { return unrolled(); }, as_while);
    }
    if (is_counted && (limit || !trial.rows.empty())) return as_scan(initial);
    const bool can_reserve = (limit && !limit->is_static()) || is_static_up_to(kMostReservedSteps);
    const auto is_measured = [](const Tensor& row) { return ir::depends_on_data(row.shape()); };
    if (trial.rows.empty() || !can_reserve || std::ranges::any_of(trial.rows, is_measured))
      return as_while();
    return as_guarded_scan(initial, ir::types_of(trial.rows));
  }

  Values as_scan(const Tensors& initial) {
    const ScanStep advance = [&](const Tensors& carries, const Tensors& index) {
      const Step next = step(index[0], as_values(carries));
      return std::pair(as_tensors(next.carries), next.rows);
    };
    const auto [carries, stacks] =
        scan(advance, initial, {ir::iota({call_.at_least_zero(limit_)})});
    return as_values(ir::joined(carries, stacks));
  }

  /// The count of steps and the condition, then the carries.
  Tensors first_state(const Tensors& initial) const {
    return ir::joined({zeros({}, int64), starts_}, initial);
  }

  /// The next state, and then the rows.
  Tensors advanced(const Tensors& state) {
    const Step next = step(state[0], as_values(ir::part(state, 2)));
    Tensors results{state[0] + 1, next.goes_on};
    for (const Tensor& carry : as_tensors(next.carries))
      results.push_back(with_changes_measured(carry, state[results.size()], state));
    return ir::joined(results, next.rows);
  }

  /// Steps after the last do nothing, and their rows are cut off.
  Values as_guarded_scan(const Tensors& initial, const std::vector<ir::Type>& rows) {
    const ScanStep advance = [&](const Tensors& state, const Tensors&) {
      const auto idle = [&] {
        Tensors same = state;
        for (const ir::Type& row : rows) same.push_back(ir::zeros_of(row));
        return same;
      };
      const Tensors next = cond(state[1], [&] { return advanced(state); }, idle);
      return std::pair(ir::part(next, 0, state.size()), ir::part(next, state.size()));
    };
    const Size steps = call_.at_least_zero(limit_);
    const auto [state, stacks] = scan(advance, first_state(initial), Tensors(), {.length = steps});
    const Size done = ir::measure(state[0], steps);
    Tensors results = ir::part(state, 2);
    for (const Tensor& all : stacks) results.push_back(slice_axis(all, 0, 0, done));
    return as_values(results);
  }

  /// Each stacked output takes two more carries: all elements so far, and the shape of a row.
  Values as_while_loop(const Tensors& initial, Tensors rows) {
    Tensors first = first_state(initial);
    const std::size_t own = first.size();
    for (const Tensor& row : rows)
      first = ir::joined(std::move(first), {zeros({0}, row.dtype()), zeros({row.ndim()}, int64)});
    const auto test = [&](const Tensors& state) {
      return limit_.defined() ? state[1] & (state[0] < limit_) : state[1];
    };
    const auto advance = [&](const Tensors& state) {
      Tensors next = advanced(ir::part(state, 0, own));
      rows = ir::part(next, own);
      next.resize(own);
      for (const Tensor& row : rows) {
        const Tensor& so_far = state[next.size()];
        next.push_back(with_changes_measured(concat({so_far, ravel(row)}), so_far, state));
        next.push_back(same_shape_again(row.shape(), state[next.size()], state[0]));
      }
      return next;
    };
    const Tensors last = while_loop(test, advance, first);
    Tensors results = ir::part(last, 2, own);
    for (std::size_t k = 0; k < rows.size(); ++k) {
      Shape shape{call_.size(last[0])};
      for (const int axis : ir::axis_range(rows[k].ndim())) {
        const Size& size = rows[k].shape()[axis];
        shape.push_back(ir::depends_on_data(size) ? call_.size(last[own + 2 * k + 1][Size(axis)])
                                                  : size);
      }
      results.push_back(reshape(last[own + 2 * k], shape));
    }
    return as_values(results);
  }

  static Tensor same_shape_again(const Shape& shape, const Tensor& before, const Tensor& index) {
    if (!ir::depends_on_data(shape)) return before;
    const Tensor sizes = sizes_as_tensor(shape);
    return ir::after(sizes, {ir::check((index == 0) | all(sizes == before),
                                       "a stacked output must have the same shape at every step")});
  }

  Call& call_;
  const Graph& body_;
  Values initial_;
  /// Undefined if only the condition ends the loop.
  Tensor limit_;
  Tensor starts_;
};

Values scan_body(Call& call) {
  const Tensors inputs = tensors_of(call.values());
  const std::size_t scanned = call.positive("num_scan_inputs");
  const std::size_t outputs = call.graph("body").outputs.size();
  if (scanned > inputs.size() || outputs < inputs.size() - scanned)
    call.damaged("has a body that does not match its inputs");
  const std::size_t carries = inputs.size() - scanned;
  const auto each = [&](const char* name, std::size_t count) {
    Integers values = call.attribute(name, Integers(count, 0));
    require_length(values, count, name);
    return values;
  };
  const auto directed = [](const Tensor& x, std::int64_t backward) {
    return backward != 0 ? flip(x, {0}) : x;
  };

  Tensors sequences = ir::part(inputs, carries);
  const Integers from = each("scan_input_axes", scanned);
  const Integers read_backward = each("scan_input_directions", scanned);
  for (std::size_t i = 0; i < scanned; ++i) {
    const int axis = checked_axis(from[i], sequences[i].ndim());
    sequences[i] = directed(ir::move_axis(sequences[i], axis, 0), read_backward[i]);
  }
  const ScanStep step = [&](const Tensors& state, const Tensors& rows) {
    const Tensors out = tensors_of(call.run("body", values_of(ir::joined(state, rows))));
    return std::pair(ir::part(out, 0, carries), ir::part(out, carries));
  };
  auto [state, stacks] = scan(step, ir::part(inputs, 0, carries), sequences);
  const Integers to = each("scan_output_axes", stacks.size());
  const Integers written_backward = each("scan_output_directions", stacks.size());
  for (std::size_t i = 0; i < stacks.size(); ++i) {
    const int axis = checked_axis(to[i], stacks[i].ndim());
    state.push_back(ir::move_axis(directed(stacks[i], written_backward[i]), 0, axis));
  }
  return values_of(state);
}

constexpr Operator kOperators[] = {
    {"Loop", 1, [](Call& call) { return Loop(call).translate(); },
     "Known: the trip count and the condition, if a carry changes its rank, or is a sequence of "
     "tensors with different shapes."},
    {"Scan", 9, scan_body},
};

}  // namespace

Operators loop_operators() { return kOperators; }

}  // namespace croton::onnx
