#include "plan/plan.hpp"

#include <bit>

namespace croton::passes {
namespace {

std::size_t hash_of(const Expr& expr) {
  std::size_t hash =
      static_cast<std::size_t>(expr.dtype) + 16 * static_cast<std::size_t>(expr.buffer);
  ir::mix_hash(hash, std::bit_cast<std::uint64_t>(expr.value.real) ^ expr.value.integer);
  ir::mix_hash(hash, std::hash<const void*>()(expr.op));
  ir::mix_hash(hash, ir::hash_of(expr.offset.base));
  for (const Size& stride : expr.offset.strides) ir::mix_hash(hash, ir::hash_of(stride));
  for (const auto& [lookup, stride] : expr.offset.lookups) ir::mix_hash(hash, lookup);
  for (const ExprId operand : expr.operands) ir::mix_hash(hash, operand);
  return hash;
}

bool same(const Expr& a, const Expr& b) {
  return a.kind == b.kind && a.dtype == b.dtype && a.buffer == b.buffer && a.op == b.op &&
         a.operands == b.operands && a.offset == b.offset && a.value.integer == b.value.integer &&
         std::bit_cast<std::uint64_t>(a.value.real) == std::bit_cast<std::uint64_t>(b.value.real);
}

}  // namespace

void Offset::add(const Offset& other, const Size& factor) {
  base = base + other.base * factor;
  strides.resize(std::max(strides.size(), other.strides.size()));
  for (std::size_t axis = 0; axis < other.strides.size(); ++axis)
    strides[axis] = strides[axis] + other.strides[axis] * factor;
  while (!strides.empty() && strides.back() == 0) strides.pop_back();
  for (const auto& [lookup, stride] : other.lookups) lookups.emplace_back(lookup, stride * factor);
}

Offset Offset::of_axis(int axis) {
  Offset offset{.strides = Shape(axis + 1)};
  offset.strides.back() = 1;
  return offset;
}

ExprId ExprPool::intern(Expr expr) {
  const auto next = static_cast<ExprId>(exprs_.size());
  const ExprId found = index_.find_or_add(hash_of(expr), next,
                                          [&](ExprId other) { return same(exprs_[other], expr); });
  if (found == next) exprs_.push_back(std::move(expr));
  return found;
}

std::vector<ExprId> ExprPool::closure(const std::vector<ExprId>& roots) const {
  std::vector<ExprId> found;
  is_found_.resize(exprs_.size());
  const auto note = [&](ExprId id) {
    if (!is_found_[id]) found.push_back(id);
    is_found_[id] = true;
  };
  std::ranges::for_each(roots, note);
  for (std::size_t next = 0; next < found.size();
       ++next) {  // NOLINT(modernize-loop-convert): it grows
    const Expr& expr = exprs_[found[next]];
    std::ranges::for_each(expr.operands, note);
    for (const auto& [lookup, stride] : expr.offset.lookups) note(lookup);
  }
  for (const ExprId id : found) is_found_[id] = false;
  std::ranges::sort(found);
  return found;
}

std::vector<ExprId> Statement::roots() const {
  std::vector<ExprId> roots{value};
  for (const auto& [lookup, stride] : offset.lookups) roots.push_back(lookup);
  return roots;
}

std::vector<ExprId> Stage::roots() const {
  std::vector<ExprId> roots;
  for (const Statement& statement : statements)
    roots = ir::joined(std::move(roots), statement.roots());
  return roots;
}

BufferId Plan::resolve(BufferId buffer) const {
  while (buffers[buffer].home == Buffer::Home::alias) buffer = buffers[buffer].index;
  return buffer;
}

bool Plan::share_memory(BufferId a, BufferId b) const {
  const Buffer& first = buffers[resolve(a)];
  const Buffer& second = buffers[resolve(b)];
  return &first == &second || (first.home == Buffer::Home::workspace && second.home == first.home &&
                               first.offset == second.offset);
}

bool runs_in_one_thread(const Step& step) {
  constexpr std::int64_t kLargestDomain = 64;
  if (step.is_kernel()) {
    const Size elements = ir::product(step.kernel.stages[0].domain);
    return step.kernel.depth == 0 && !step.kernel.has_product() && elements.is_static() &&
           elements.value() <= kLargestDomain;
  }
  return ir::is_control_flow(step.node->op) &&
         std::ranges::all_of(step.bodies, [](const Block& body) {
           return std::ranges::all_of(body, runs_in_one_thread);
         });
}

bool is_interruptible(const Step& step, Target target) {
  constexpr std::int64_t kMostBriefSteps = 4096;
  if (step.is_kernel() || (step.node->op != ir::Op::scan && step.node->op != ir::Op::while_loop))
    return false;
  if (!runs_in_one_thread(step)) return true;
  if (target == Target::gpu) return false;  // The whole loop is one kernel.
  if (step.node->op == ir::Op::while_loop) return true;
  const Size& length = step.node->get<ir::Loop>().length;
  return !length.is_static() || length.value() > kMostBriefSteps ||
         !std::ranges::all_of(step.bodies[0], &Step::is_kernel);
}

std::int64_t cost_of(const Expr& expr) {
  if (expr.kind == Expr::Kind::constant) return 0;
  return expr.op != nullptr && expr.op->costly ? 10 : 1;
}

Size padded_bytes(const Size& bytes) { return (ir::upper_bound(bytes) + 63) / 64 * 64; }

}  // namespace croton::passes
