#include "control/buffers.hpp"

#include "control/control.hpp"
#include "ir/build.hpp"

namespace croton::ir {
namespace {

/// How far a node's inputs lie behind those of its bodies.
int inputs_skipped(const Node& node) { return node.op == Op::cond ? 1 : 0; }

/// The body's input of which its output is a later version, or -1.
int continued_input(const Graph& body, std::size_t output, Versions& versions) {
  const Tensor first = versions.first(body.outputs[output]);
  const auto found =
      std::ranges::find_if(body.inputs, [&](const Tensor& x) { return x.is(first); });
  return found != body.inputs.end() && type_of(first) == type_of(body.outputs[output])
             ? static_cast<int>(found - body.inputs.begin())
             : -1;
}

/// Whether a result of the loop may lie where that input does, from step to step.
bool may_continue(const Node& loop, int result, int input) {
  if (loop.op == Op::while_loop || result < loop_of(loop).carries) return input == result;
  return input >= loop_of(loop).carries && input < loop_of(loop).first_captured();
}

/// A part whose size comes from data is taken for small, unless it is all of a carry that varies.
bool takes_little(const Node& node, const Shape& part) {
  const Shape& whole = node.inputs[0].shape();
  const bool is_cut = node.op == Op::slice || node.op == Op::insert;
  return is_small_part(part, whole) || (is_cut && is_large(whole) && depends_on_data(part) &&
                                        !depends_on_data(whole) && !needs_room(product(whole)));
}

}  // namespace

bool is_large(const Shape& shape) {
  constexpr std::int64_t kFewestElements = 128;
  return estimate(product(shape)) >= kFewestElements;
}

bool is_small_part(const Shape& part, const Shape& whole) {
  constexpr std::int64_t kFewestParts = 4;
  return is_large(whole) && estimate(product(part)) <= estimate(product(whole)) / kFewestParts;
}

bool is_small_read(const Node& node) {
  return (node.op == Op::gather || node.op == Op::slice) && takes_little(node, node.types[0].shape);
}

bool is_small_write(const Node& node) {
  return (node.op == Op::scatter || node.op == Op::insert) &&
         takes_little(node, node.inputs[1].shape());
}

std::vector<int> continued_inputs(const Node& node) {
  std::vector<int> inputs(node.types.size(), -1);
  Versions versions;
  for (const Graph& body : part(node.attributes.bodies, node.op == Op::while_loop ? 1 : 0)) {
    for (int result = 0; result < std::ssize(inputs); ++result) {
      if (inputs[result] >= 0 || !is_large(body.outputs[result].shape())) continue;
      const int input = continued_input(body, result, versions);
      if (input >= 0 && !contains(inputs, input + inputs_skipped(node)) &&
          (node.op == Op::cond || may_continue(node, result, input)))
        inputs[result] = input + inputs_skipped(node);
    }
  }
  return inputs;
}

Tensor Versions::before(const Tensor& x) {
  const Node& node = node_of(x);
  if (node.op == Op::after || node.op == Op::reshape || is_small_write(node)) return node.inputs[0];
  if (!is_control_flow(node.op)) return {};
  if (!continued_.contains(&node)) continued_[&node] = continued_inputs(node);
  const int input = continued_.at(&node)[index_of(x)];
  return input >= 0 ? node.inputs[input] : Tensor();
}

Tensor Versions::first(const Tensor& x) {
  Tensors chain{x};
  while (!firsts_.contains(chain.back())) {
    const Tensor earlier = before(chain.back());
    if (earlier.defined()) {
      chain.push_back(earlier);
    } else {
      firsts_[chain.back()] = chain.back();
    }
  }
  const Tensor found = firsts_.at(chain.back());
  for (const Tensor& version : chain) firsts_[version] = found;
  return found;
}

std::vector<int> carried_buffers(const Graph& step, int carries) {
  Versions versions;
  std::vector<int> buffers = axis_range(carries);
  std::erase_if(buffers, [&](int i) {
    return !is_large(step.inputs[i].shape()) || !versions.first(step.outputs[i]).is(step.inputs[i]);
  });
  return buffers;
}

bool is_used_sparsely(const Graph& body, const Tensor& input) {
  Versions versions;
  for (const NodePtr& node : topological_order(body)) {
    for (int i = 0; i < std::ssize(node->inputs); ++i) {
      if (node->op == Op::after || !versions.first(node->inputs[i]).is(input)) continue;
      const auto is_sparse_in = [&](const Graph& inner) {
        return is_used_sparsely(inner, inner.inputs[i - inputs_skipped(*node)]);
      };
      const bool is_sparse = node->op == Op::scan || node->op == Op::cond
                                 ? std::ranges::all_of(node->attributes.bodies, is_sparse_in)
                                 : i == 0 && (node->op == Op::reshape || is_small_read(*node) ||
                                              is_small_write(*node));
      if (!is_sparse) return false;
    }
  }
  return true;
}

Tensors residuals_of(const Tensors& needed, const NodeTest& is_saved) {
  Versions versions;
  Tensors residuals;
  TensorSet seen;
  for (Tensors pending = needed; !pending.empty();) {
    const Tensor x = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(x)) continue;
    const Node& node = node_of(x);
    if (is_saved(node) && !(is_control_flow(node.op) && versions.before(x).defined())) {
      residuals.push_back(x);
    } else {
      pending.insert(pending.end(), node.inputs.rbegin(), node.inputs.rend());
    }
  }
  return residuals;
}

}  // namespace croton::ir
