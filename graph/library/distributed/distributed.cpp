#include "croton/distributed.hpp"

#include "croton/operators.hpp"
#include "ir/coerce.hpp"
#include "ir/rewrite.hpp"
#include "primitives/all_reduce.hpp"

namespace croton::distributed {
namespace {

using ir::fail;

void require_rank(int root) {
  if (root < 0 || root >= size()) fail<Error>("there is no rank {} among {}", root, size());
}

/// The positions of the tensors that travel together. One of a run-time size goes alone.
std::vector<std::vector<int>> buckets_of(const Tensors& xs, std::int64_t most_bytes) {
  if (most_bytes < 0) fail<Error>("bucket_bytes cannot be {}", most_bytes);
  std::vector<std::vector<int>> buckets;
  struct Open {
    std::size_t bucket;
    std::int64_t room;
  };
  std::map<DType, Open> open;
  // Backwards, as gradients become ready.
  for (int i = static_cast<int>(xs.size()); i-- > 0;) {
    const Size bytes = xs[i].size() * static_cast<std::int64_t>(itemsize(xs[i].dtype()));
    if (!bytes.is_static() || bytes.value() >= most_bytes) {
      buckets.push_back({i});
      continue;
    }
    Open& last = open.try_emplace(xs[i].dtype(), Open{0, -1}).first->second;
    if (last.room < bytes.value()) {
      last = {buckets.size(), most_bytes};
      buckets.emplace_back();
    }
    last.room -= bytes.value();
    buckets[last.bucket].push_back(i);
  }
  return buckets;
}

Tensors in_buckets(const ir::ScalarOp& op, Tensors xs, std::int64_t most_bytes) {
  for (const std::vector<int>& bucket : buckets_of(xs, most_bytes)) {
    if (bucket.size() == 1) {
      xs[bucket[0]] = ir::all_reduce(op, xs[bucket[0]]);
      continue;
    }
    Tensors pieces;
    for (const int i : bucket) pieces.push_back(ir::reshape(xs[i], {xs[i].size()}));
    const Tensor all = ir::all_reduce(op, ir::concatenate(pieces, 0));
    Size start = 0;
    for (const int i : bucket) {
      const Size count = xs[i].size();
      xs[i] = ir::reshape(ir::slice(all, ir::Region::along(all.shape(), 0, start, count)),
                          xs[i].shape());
      start = start + count;
    }
  }
  return xs;
}

/// The ranks are counted when it runs, so a saved function serves any number of them.
Tensors means(Tensors xs, const Tensor& weight, std::int64_t most_bytes) {
  const Tensor share = weight / ir::all_reduce(ir::kAdd, weight);
  for (Tensor& x : xs) {
    const DType dtype = is_floating(x.dtype()) ? x.dtype() : float64;
    x = ir::cast(x, dtype) * ir::cast(share, dtype);
  }
  return in_buckets(ir::kAdd, std::move(xs), most_bytes);
}

Tensor one() { return ir::filled({float64, {}}, 1); }

}  // namespace

int rank() { return runtime::join_job().rank; }

int size() { return runtime::join_job().size; }

int local_rank() { return runtime::join_job().local_rank; }

void barrier() { runtime::barrier(); }

void broadcast(const Tensors& shared_values, BroadcastOptions options, Site site) {
  const ir::PublicCall call("broadcast", site);
  require_rank(options.root);
  for (const Tensor& value : shared_values) {
    if (ir::op_of(value) == ir::Op::shared) continue;
    fail<DTypeError>("needs shared values, but got a tensor of type {}", ir::describe(value));
  }
  for (const Tensor& value : size() > 1 ? shared_values : Tensors())
    Shared(value).set_value(broadcast(Shared(value).get_value(), options));
}

Array broadcast(const Array& array, BroadcastOptions options, Site site) {
  const ir::PublicCall call("broadcast", site);
  require_rank(options.root);
  Array result = array.view().device == kHostMemory ? array.copy() : array.to("cpu");
  runtime::broadcast(result, options.root);
  return result;
}

Tensors all_reduce(const Tensors& xs, ReduceOptions options, Site site) {
  const ir::PublicCall call("all_reduce", site);
  runtime::join_job();
  Tensors strong;
  for (const Tensor& x : xs) {
    const bool counts = x.dtype() == bool_ && options.op == Reduction::sum;
    strong.push_back(ir::with_weakness(counts ? ir::cast(x, int64) : x, false));
  }
  if (options.op == Reduction::mean) return means(strong, one(), options.bucket_bytes);
  const ir::ScalarOp& extreme = options.op == Reduction::max ? ir::kMaximum : ir::kMinimum;
  return in_buckets(options.op == Reduction::sum ? ir::kAdd : extreme, strong,
                    options.bucket_bytes);
}

Tensor all_reduce(const Operand& x, ReduceOptions options) {
  return all_reduce(Tensors{x}, options, x.site())[0];
}

Tensor data_parallel(const Operand& loss, const Tensors& parameters,
                     const ParallelOptions& options) {
  const ir::PublicCall call("data_parallel", loss.site());
  runtime::join_job();
  const Tensor weight = options.weight ? ir::cast(*options.weight, float64) : one();
  if (weight.ndim() != 0)
    fail<ShapeError>("the weight must be a scalar, not {}", ir::describe(*options.weight));
  // One that the loss does not use must stay unconnected to it.
  ir::TensorSet needed;
  ir::TensorSet claimed;
  for (const ir::NodePtr& node : ir::topological_order(Tensors{loss})) {
    for (const Tensor& input : node->inputs) needed.insert(input);
  }
  Tensors used;
  for (const Tensor& parameter : parameters) {
    if (!is_floating(parameter.dtype()))
      fail<DTypeError>("parameters must be floats, but one is {}", ir::describe(parameter));
    if (needed.contains(parameter) && claimed.insert(parameter)) used.push_back(parameter);
  }
  if (used.empty()) fail<Error>("the loss depends on none of the parameters");
  const Tensors averaged = custom_gradient(
      [](const Tensors& same) { return same; },
      [&](const Tensors& /*inputs*/, const Tensors& /*outputs*/, const Tensors& cotangents) {
        const ir::PublicCall within("data_parallel", loss.site());
        return means(cotangents, ir::with_weakness(weight, false), options.bucket_bytes);
      })(used);
  TensorPairs replacements;
  for (std::size_t i = 0; i < used.size(); ++i) replacements.emplace_back(used[i], averaged[i]);
  return ir::substitute({loss}, replacements)[0];
}

}  // namespace croton::distributed
