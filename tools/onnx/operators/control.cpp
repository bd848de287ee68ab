// If, Loop and Scan. What Croton's own branches and loops cannot hold is decided at import instead.

#include "control/control.hpp"
#include "operators/common.hpp"

namespace croton::onnx {
namespace {

constexpr std::int64_t kMostUnrolledSteps = 4096;
/// A loop that may stop early reserves room for the outputs of all its steps.
constexpr std::int64_t kMostReservedSteps = 1 << 24;

Tensor truth_of(const Value& value) { return ir::cast(reshape(tensors_of({value})[0], {}), bool_); }

bool fixed_truth(Call& call, const Tensor& test) { return call.fixed(test).values<bool>()[0]; }

std::optional<bool> known_truth(Call& call, const Tensor& test) {
  const Known* known = call.known(test);
  if (known == nullptr || !known->is_numeric()) return std::nullopt;
  return known->array.values<bool>()[0];
}

Values branch(Call& call) {
  const Tensor test = truth_of(call[0]);
  if (call.graph("then_branch").outputs.size() != call.graph("else_branch").outputs.size())
    call.damaged("has branches with different numbers of outputs");
  const auto run = [&](bool taken) { return call.run(taken ? "then_branch" : "else_branch", {}); };
  if (const std::optional<bool> taken = known_truth(call, test)) return run(*taken);
  return call.either(
      [&] {
        return values_of(cond(
            test, [&] { return tensors_of(run(true)); }, [&] { return tensors_of(run(false)); }));
      },
      [&] { return run(fixed_truth(call, test)); });
}

class Loop {
 public:
  explicit Loop(Call& call)
      : call_(call),
        body_(call.graph("body")),
        initial_(call.values(2)),
        has_limit_(call.has(0)),
        starts_(call.has(1) ? truth_of(call[1]) : ones({}, bool_)) {
    if (body_.inputs.size() != 2 + initial_.size() || body_.outputs.size() <= initial_.size())
      call.damaged("has a body that does not match its inputs");
  }

  Values rolled() {
    const Tensors initial = tensors_of(initial_);
    const Step trial =
        step(ir::placeholder({int64, {}}), values_of(ir::placeholders(ir::types_of(initial))));
    const bool never_stops =
        known_truth(call_, starts_) == true && known_truth(call_, trial.goes_on) == true;
    const bool is_counted = has_limit_ && never_stops && call_.known(call_[0]) != nullptr;
    // A scan would find only in a call that a run-time size has changed, as from n to 2 * n.
    if (is_counted && ir::types_of(tensors_of(trial.carries)) != ir::types_of(initial)) {
      const Size limit = call_.fixed_size(0);
      if (limit.is_static() && limit.value() <= kMostUnrolledSteps && trial.rows.empty())
        return unrolled();
    }
    if (trial.rows.empty() && !is_counted) return as_while_loop(initial);
    const Size steps = has_limit_ ? maximum(call_.fixed_size(0), Size(0)) : Size(INT64_MAX);
    if (steps.is_static() && steps.value() > kMostReservedSteps && !is_counted) {
      ir::fail<Error>("a loop that stacks outputs needs a trip count of at most {}",
                      kMostReservedSteps);
    }
    if (!never_stops) return as_guarded_scan(initial, steps, ir::types_of(trial.rows));
    const ScanStep advance = [&](const Tensors& carries, const Tensors& index) {
      const Step next = step(index[0], values_of(carries));
      return std::pair(tensors_of(next.carries), next.rows);
    };
    const auto [carries, stacks] = scan(advance, initial, {ir::iota({steps})});
    return values_of(ir::joined(carries, stacks));
  }

  /// For carries that are sequences or change shape, and for shapes that depend on the step.
  Values unrolled() {
    const std::int64_t limit = has_limit_ ? call_.fixed_integer(0) : INT64_MAX;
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

  /// The count of steps and the condition, then the carries.
  Tensors first_state(const Tensors& initial) const {
    return ir::joined({zeros({}, int64), starts_}, initial);
  }

  Tensors advanced(const Tensors& state) {
    const Step next = step(state[0], values_of(ir::part(state, 2)));
    return ir::joined(ir::joined({state[0] + 1, next.goes_on}, tensors_of(next.carries)),
                      next.rows);
  }

  Values as_while_loop(const Tensors& initial) {
    const Tensor limit = has_limit_ ? call_.scalar(0) : Tensor();
    const auto test = [&](const Tensors& state) {
      return has_limit_ ? state[1] & (state[0] < limit) : state[1];
    };
    const auto advance = [&](const Tensors& state) { return advanced(state); };
    return values_of(ir::part(while_loop(test, advance, first_state(initial)), 2));
  }

  /// Steps after the last do nothing, and their rows are cut off.
  Values as_guarded_scan(const Tensors& initial, const Size& steps,
                         const std::vector<ir::Type>& rows) {
    const ScanStep advance = [&](const Tensors& state, const Tensors&) {
      const auto idle = [&] {
        Tensors same = state;
        for (const ir::Type& row : rows) same.push_back(ir::zeros_of(row));
        return same;
      };
      const Tensors next = cond(state[1], [&] { return advanced(state); }, idle);
      return std::pair(ir::part(next, 0, state.size()), ir::part(next, state.size()));
    };
    const auto [state, stacks] = scan(advance, first_state(initial), Tensors(), {.length = steps});
    const Size done = ir::measure(state[0], steps);
    Tensors results = ir::part(state, 2);
    for (const Tensor& all : stacks) results.push_back(slice_axis(all, 0, 0, done));
    return values_of(results);
  }

  Call& call_;
  const Graph& body_;
  Values initial_;
  bool has_limit_;
  Tensor starts_;
};

Values repeat_body(Call& call) {
  Loop loop(call);
  return call.either([&] { return loop.rolled(); }, [&] { return loop.unrolled(); });
}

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
    {"If", 1, branch, "Known: the condition, if the branches give different shapes or sequences."},
    {"Loop", 1, repeat_body,
     "Known: the trip count, if outputs are stacked; the condition too, if shapes change."},
    {"Scan", 9, scan_body},
};

}  // namespace

Operators control_operators() { return kOperators; }

}  // namespace croton::onnx
