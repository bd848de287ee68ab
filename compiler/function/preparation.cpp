#include "function/preparation.hpp"

#include <mutex>
#include <utility>

#include "function/pipeline.hpp"
#include "host/memory.hpp"
#include "ir/shared_state.hpp"

namespace croton::compiler {

std::vector<std::int64_t> Preparation::table_for(const Plans& plans) {
  std::vector<std::int64_t> table{std::ssize(plans.preparing.outputs)};
  for (const Tensor& value : plans.preparing.outputs)
    table.push_back((value.size() * itemsize(value.dtype())).value());
  table.push_back(std::ssize(plans.packed));
  for (const auto& [input, is_only_use, layout] : plans.packed) {
    table.insert(table.end(), {input, is_only_use ? 1 : 0, std::ssize(layout.shape)});
    table = ir::joined(ir::joined(std::move(table), layout.shape), layout.strides);
    table.insert(table.end(), {layout.column_axis, layout.width});
  }
  return table;
}

Preparation::Preparation(const ir::Program& program, const std::int64_t* table)
    : program_(program), is_replaced_(program.shared.size()) {
  const auto next = [&] { return *table++; };
  const auto list = [&](std::int64_t count) {
    table += count;
    return std::vector<std::int64_t>(table - count, table);
  };
  computed_bytes_ = list(next());
  packed_.resize(next());
  for (passes::PackedInput& entry : packed_) {
    entry = {next(), next() != 0};
    const std::int64_t rank = next();
    entry.layout = {list(rank), list(rank), next(), next()};
    if (entry.is_only_use && state_of(entry) != nullptr)
      is_replaced_[entry.input - program.declared.size()] = true;
  }
}

ir::SharedState* Preparation::state_of(const passes::PackedInput& entry) const {
  const std::size_t shared = entry.input - program_.declared.size();
  return shared < program_.shared.size() ? &ir::state_of(ir::node_of(program_.shared[shared]))
                                         : nullptr;
}

void Preparation::free_replaced() const {
  bool has_freed = false;
  for (const passes::PackedInput& entry : packed_) {
    ir::SharedState* state = entry.is_only_use ? state_of(entry) : nullptr;
    if (state != nullptr && state->hold_only(entry.layout)) has_freed = true;
  }
  if (has_freed) runtime::release_idle();
}

void Preparation::compute(void* const* buffers, std::span<const std::int64_t> sizes,
                          Values& values) const {
  // One block, which can then have huge pages.
  std::vector<std::int64_t> offsets{0};
  for (const std::int64_t bytes : computed_bytes_)
    offsets.push_back(offsets.back() + passes::padded_bytes(bytes).value());
  const std::shared_ptr<void> memory = runtime::allocate(offsets.back());
  offsets.pop_back();
  for (const std::int64_t offset : offsets)
    values.addresses.push_back(static_cast<char*>(memory.get()) + offset);
  values.owners.push_back(memory);
  code_(ir::joined({buffers, buffers + program_.graph.inputs.size()}, values.addresses).data(),
        sizes);
}

std::shared_ptr<const Preparation::Values> Preparation::values(void* const* buffers,
                                                               std::span<const std::int64_t> sizes,
                                                               Weights weights) const {
  std::uint64_t version = 0;
  for (std::size_t i = program_.updated; weights == Weights::locked && i < program_.shared.size();
       ++i)
    version += ir::state_of(ir::node_of(program_.shared[i])).changes;
  bool is_first = false;
  {
    const std::scoped_lock lock(mutex_);
    if (latest_ && latest_->version == version) return latest_;
    is_first = std::exchange(latest_, nullptr) == nullptr;
  }
  // Threads that race each do the work, so that no lock is held across a fork.
  auto values = std::make_shared<Values>(Values{version});
  if (needs_code()) compute(buffers, sizes, *values);
  // Most weights never change, so the workspace for preparing them will not be wanted again.
  if (needs_code() && is_first) runtime::release_idle();

  for (const passes::PackedInput& entry : packed_) {
    ir::SharedState* state = weights == Weights::locked ? state_of(entry) : nullptr;
    const Tensor& input = program_.graph.inputs[entry.input];
    const std::shared_ptr<const Array> panels =
        state != nullptr ? state->in_panels(entry.layout)
                         : std::make_shared<const Array>(entry.layout.pack(Array::borrow(
                               input.dtype(), entry.layout.shape, buffers[entry.input])));
    values->addresses.push_back(panels->data());
    values->owners.push_back(panels);
  }
  const std::scoped_lock lock(mutex_);
  return latest_ = std::move(values);
}

}  // namespace croton::compiler
