// Runs kernels that pass each other very wide rows in a loop over chunks of those rows. Each kernel
// keeps its own tasks, which suits operands that are too large for one task to read.
//
//   before:  logits = x @ w;  d = softmax(logits) - labels;  dw = x.T @ d
//   after:   dw = 0;  for each chunk of x:  logits = x @ w;  d = ...;  dw += x.T @ d

#include "plan/fusion.hpp"
#include "plan/indexing.hpp"

namespace croton::passes {
namespace {

using Kind = Statement::Kind;

Size changing_size(const Size& bound) {
  ir::Symbol symbol = ir::fresh_symbol();
  symbol.bound = bound;
  return ir::size_of(symbol);
}

class Chunker {
 public:
  Chunker(Plan& plan, const Shape& shared, const std::set<BufferId>& windows)
      : plan_(plan),
        shared_(shared),
        windows_(windows),
        loop_{ir::product(shared), changing_size(ir::product(shared)),
              changing_size(kRowsPerChunk)} {}

  bool walks_rows_as_one(const Statement& statement) const {
    bool is_flat = true;
    relocated(plan_.exprs, statement, [&](BufferId, const Offset& offset) {
      for (const int axis : ir::axis_range(row_axis()))
        is_flat = is_flat && offset.stride(axis) == offset.stride(axis + 1) * shared_[axis + 1];
    });
    return is_flat;
  }

  void add(const Kernel& whole) {
    Kernel kernel{.depth = std::max(whole.depth - row_axis(), 0), .blocks = whole.blocks};
    Block totals;
    for (const Stage& stage : whole.stages) {
      Stage& part = kernel.stages.emplace_back();
      for (const Statement& statement : stage.statements) {
        Statement& own = part.statements.emplace_back(restricted(statement));
        part.domain = own.domain;
        if (own.offset.stride(0) == 0) totals.push_back(add_to_total(own));
      }
    }
    if (kernel.has_product() && !totals.empty()) {
      // The addition is the product's epilogue.
      const Statement& product = kernel.stages[0].statements[0];
      Statement update = totals[0].kernel.stages[0].statements[0];
      update.offset = product.offset;
      update.value = load_of(plan_, product.buffer, product.offset);
      plan_.buffers[product.buffer].home = Buffer::Home::block;
      kernel.stages.push_back({product.domain, {update}});
      totals.clear();
    }
    each_.push_back(step_of(plan_, std::move(kernel)));
    each_ = ir::joined(std::move(each_), totals);
  }

  void finish(Step& step) {
    step.kernel.blocks = Kernel::Blocks::chunks;
    step.kernel.chunks = loop_;
    step.bodies = {std::move(first_), std::move(each_)};
    for (std::vector<BufferId>* buffers : {&step.reads, &step.writes})
      std::erase_if(*buffers, [&](BufferId id) { return windows_.contains(id); });
  }

 private:
  int row_axis() const { return static_cast<int>(shared_.size()) - 1; }

  Statement restricted(const Statement& statement) {
    Shape domain = ir::part(statement.domain, row_axis());
    domain[0] = loop_.count;
    NestIndex index(row_axis());
    for (const int axis : ir::axis_range(static_cast<int>(domain.size())))
      index.push_back(Offset::of_axis(axis));
    if (windows_.contains(statement.buffer))
      plan_.buffers[statement.buffer].elements =
          minimum(loop_.rows, kRowsPerChunk) * statement.offset.stride(row_axis());
    return relocated(
        plan_.exprs, reindexed(plan_.exprs, statement, index, domain),
        [&](BufferId buffer, Offset& offset) {
          if (buffer < 0 || (!windows_.contains(buffer) && !plan_.buffers[buffer].is_private()))
            offset.base = offset.base + loop_.first * offset.stride(0);
        });
  }

  /// Has a sum over the rows go to a new buffer. Gives the step that adds that to the total.
  Step add_to_total(Statement& sum) {
    const Buffer total = plan_.buffers[sum.buffer];
    const Shape domain = total.elements == 1 ? Shape() : Shape{total.elements};
    Statement update{
        .domain = domain,
        .buffer = std::exchange(sum.buffer, static_cast<BufferId>(plan_.buffers.size())),
        .offset = domain.empty() ? Offset() : Offset::of_axis(0),
        .value = plan_.exprs.intern(
            {.dtype = total.dtype, .value = ir::identity_of(*sum.combine, total.dtype)}),
        .origin = sum.origin};
    plan_.buffers.push_back({total.dtype, total.elements});
    first_.push_back(step_of(plan_, {.stages = {{domain, {update}}}}));
    update.kind = Kind::update;
    update.combine = sum.combine;
    update.value = load_of(plan_, sum.buffer, update.offset);
    return step_of(plan_, {.stages = {{domain, {update}}}});
  }

  Plan& plan_;
  const Shape& shared_;
  const std::set<BufferId>& windows_;
  Kernel::Chunks loop_;
  Block first_;
  Block each_;
};

}  // namespace

bool run_in_chunks(Plan& plan, Step& joined, const std::vector<Kernel>& kernels,
                   const Shape& shared, const std::set<BufferId>& windows) {
  Chunker chunker(plan, shared, windows);
  for (const Stage& stage : joined.kernel.stages) {
    for (const Statement& statement : stage.statements) {
      if (!chunker.walks_rows_as_one(statement)) return false;
    }
  }
  for (const Kernel& kernel : kernels) chunker.add(kernel);
  chunker.finish(joined);
  return true;
}

}  // namespace croton::passes
