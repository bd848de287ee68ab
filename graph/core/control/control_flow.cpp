// The public loops and branches: what users pass, checked and fitted to the builders.

#include "croton/control_flow.hpp"

#include "control/control.hpp"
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

Tensors fitted_carries(Tensors next, const Tensors& carries) {
  if (next.size() != carries.size()) {
    fail<ShapeError>("the step must give {} carries, as it got, but gave {}", carries.size(),
                     next.size());
  }
  for (std::size_t i = 0; i < next.size(); ++i) {
    next[i] = fitted(next[i], type_of(carries[i]), fmt::format("carry {} after a step", i));
  }
  return next;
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
  const auto run_step = [&](const Tensors& own) {
    const Tensors carries = part(own, 0, init.size());
    const auto [next, ys] =
        call_body(step, carries, part(own, init.size(), init.size() + xs.size()));
    return joined(fitted_carries(next, carries), ys);
  };
  const Tensors results = scan_nodes(run_step, first, sequences, length, options.reverse);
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
  const auto run_test = [&](const Tensors& own) {
    const Tensor go_on = truth_of(call_body(test, part(own, 1)));
    return Tensors{options.max_steps ? go_on & (own[0] < *options.max_steps) : go_on};
  };
  const auto run_step = [&](const Tensors& own) {
    return fitted_carries(call_body(step, part(own, 1)), part(own, 1));
  };
  const Tensors first =
      typed_carries(init, [&](const Tensors& trial) { return call_body(step, trial); });
  return part(while_nodes(run_test, run_step, first), 1);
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
  return cond_nodes(truth_of(test), [&] {
    Tensors first = call_body(if_true);
    Tensors second = call_body(if_false);
    if (first.size() != second.size()) {
      fail<ShapeError>("one branch gives {} results and the other {}", first.size(), second.size());
    }
    for (std::size_t i = 0; i < first.size(); ++i) {
      const Type type{common_type({first[i], second[i]}),
                      (is_weak(first[i]) ? second : first)[i].shape()};
      for (Tensor* result : {&first[i], &second[i]}) {
        *result = fitted(with_weakness(convert(*result, type.dtype), is_weak(*result)), type,
                         fmt::format("result {} of each branch", i));
      }
    }
    return std::vector{first, second};
  });
}

Tensor cond(const Operand& test, const std::function<Tensor()>& if_true,
            const std::function<Tensor()>& if_false) {
  return cond(test, [&] { return Tensors{if_true()}; }, [&] { return Tensors{if_false()}; })[0];
}

}  // namespace croton
