// Several processes.

#include "croton/distributed.hpp"

#include "bind.hpp"
#include "collectives/launch.hpp"

namespace croton::python {
namespace {

using namespace distributed;

Reduction reduction_of(const Argument& op) {
  const auto name = op.as<std::string>();
  if (name == "sum") return Reduction::sum;
  if (name == "mean") return Reduction::mean;
  if (name != "max" && name != "min") op.refuse("'sum', 'mean', 'max' or 'min' as op");
  return name == "max" ? Reduction::max : Reduction::min;
}

/// These wait for the other ranks.
template <auto kCall>
auto without_gil() {
  const WithoutGil unlocked;
  return kCall();
}

template <class Value>
auto broadcast_from(const Value& value, int root) {
  const WithoutGil unlocked;
  return broadcast(value, {root});
}

}  // namespace

void bind_distributed(const Binder& bind) {
  bind("distributed::launched", +[] { return runtime::launch().size != 1; });
  bind("distributed::rank", without_gil<rank>);
  bind("distributed::size", without_gil<size>);
  bind("distributed::local_rank", without_gil<local_rank>);
  bind("distributed::barrier", without_gil<barrier>);
  bind("distributed::broadcast", broadcast_from<Tensors>);
  bind("distributed::broadcast_array", broadcast_from<Array>);
  bind(
      "distributed::all_reduce", +[](const Tensors& xs, Argument op, std::int64_t bucket_bytes) {
        return all_reduce(xs, {reduction_of(op), bucket_bytes});
      });
  bind(
      "distributed::data_parallel",
      +[](const Operand& loss, const Tensors& parameters, const std::optional<Operand>& weight,
          std::int64_t bucket_bytes) {
        return data_parallel(loss, parameters, {weight, bucket_bytes});
      });
}

}  // namespace croton::python
