// The plan of small programs: what fuses, what is done in place, and in which order.

#include <doctest/doctest.h>

#include "croton/croton.hpp"
#include "function/pipeline.hpp"

namespace {

using namespace croton;
using namespace passes;
using Home = Buffer::Home;
using Names = std::vector<std::string>;

Plan plan_of(const Tensors& inputs, const Tensors& outputs, const TensorPairs& updates = {},
             const std::string& device = "cpu") {
  const ir::Program program = ir::close_program(ir::define(inputs, outputs, updates, {}));
  return compiler::plan_program(program, {.device = device}, true);
}

/// "kernel", "contract", "row blocks", or the name of the node that is not fused.
Names kinds_of(const Block& steps) {
  Names kinds;
  for (const Step& step : steps) {
    constexpr std::array kByBlocks{"kernel", "contract", "row blocks", "chunks"};
    kinds.emplace_back(step.is_kernel() ? kByBlocks[static_cast<int>(step.kernel.blocks)]
                                        : step.node->primitive->name);
  }
  return kinds;
}

/// The position of the first step that applies the scalar operation, or -1.
int step_with(const Plan& plan, std::string_view name) {
  for (int position = 0; position < std::ssize(plan.steps); ++position) {
    for (const Stage& stage : plan.steps[position].kernel.stages) {
      for (const ExprId id : plan.exprs.closure(stage.roots())) {
        if (plan.exprs[id].op != nullptr && plan.exprs[id].op->name == name) return position;
      }
    }
  }
  return -1;
}

std::int64_t count_at(const Plan& plan, Home home) {
  return std::ranges::count(plan.buffers, home, &Buffer::home);
}

Tensor rows(const std::string& name) { return tensor(name, {256, 256}, float32); }
Shared weights() { return shared(Array::zeros(float32, {256, 256})); }
constexpr std::int64_t kMatrixBytes = std::int64_t{256} * 256 * 4;

TEST_CASE("elementwise work and its sum are one loop, with nothing stored") {
  const Tensor x = rows("x");
  const Tensor y = exp(x) * tanh(x) + 1;
  const Plan plan = plan_of({x}, {sum(y), max(y)});
  REQUIRE(kinds_of(plan.steps) == Names{"kernel"});
  CHECK(plan.steps[0].kernel.stages.size() == 1);
  CHECK(plan.workspace_bytes == 0);
}

TEST_CASE("views become strides, and cost no step") {
  const Tensor x = rows("x");
  const Plan plan = plan_of({x}, {sin(matrix_transpose(x))});
  REQUIRE(plan.steps.size() == 1);
  const Statement& statement = plan.steps[0].kernel.stages[0].statements[0];
  const Expr& load = plan.exprs[plan.exprs[statement.value].operands[0]];
  CHECK(statement.offset.strides == Shape{256, 1});
  CHECK(load.offset.strides == Shape{1, 256});
}

TEST_CASE("a softmax is one kernel whose stages share the loop over rows") {
  const Tensor x = rows("x");
  for (const char* device : {"cpu", "cuda"}) {
    const Plan plan = plan_of({x}, {softmax(x)}, {}, device);
    REQUIRE(plan.steps.size() == 1);
    CHECK(plan.steps[0].kernel.depth == 1);
    CHECK(plan.steps[0].kernel.stages.size() > 2);
    CHECK(count_at(plan, Home::kernel) > 0);
    CHECK(plan.workspace_bytes == 0);
  }
}

TEST_CASE("a value is not fused with a reader that needs all of it") {
  const Tensor x = rows("x");
  const Tensor y = exp(x);
  const Plan plan = plan_of({x}, {sin(y) + matrix_transpose(y)});
  CHECK(step_with(plan, "exp") == 0);
  CHECK(step_with(plan, "sin") == 1);
  CHECK(plan.workspace_bytes == kMatrixBytes);
}

TEST_CASE("what is cheap is computed again, and what is costly is stored") {
  const Tensor x = rows("x");
  const auto symmetric = [&](const Tensor& y) { return plan_of({x}, {y * matrix_transpose(y)}); };
  CHECK(symmetric(x + 1).steps.size() == 1);
  CHECK(symmetric(sin(x)).steps.size() == 2);
}

TEST_CASE("a bias, an activation, a residual and a transposition are a product's epilogue") {
  const Tensor x = rows("x");
  const Tensor w = rows("w");
  const Plan plan = plan_of({x, w}, {matrix_transpose(tanh(matmul(x, w) + mean(w)) + x)});
  CHECK(kinds_of(plan.steps) == Names{"kernel", "kernel", "contract"});
  CHECK(step_with(plan, "tanh") == 2);
  CHECK(count_at(plan, Home::block) == 1);
}

TEST_CASE("a product computes a cheap operand itself") {
  const Tensor x = rows("x");
  const Tensor w = tensor("w", {256, 256}, int8);
  const Plan plan = plan_of({x, w}, {matmul(x * 2, matrix_transpose(astype(w, float32) * 0.1))});
  CHECK(kinds_of(plan.steps) == Names{"contract"});
  CHECK(plan.workspace_bytes == 0);
}

TEST_CASE("an epilogue writes straight into padding") {
  const Tensor x = rows("x");
  const Plan plan = plan_of({x}, {pad(relu(matmul(x, x)), {{1, 1}, {1, 1}})});
  CHECK(kinds_of(plan.steps).back() == "contract");
  CHECK(plan.workspace_bytes == 0);
}

TEST_CASE("attention and its gradient each pass blocks of rows, and store no weights") {
  const Tensor q = tensor("q", {4, 1024, 16}, float32);
  const Tensor k = tensor("k", {4, 1024, 16}, float32);
  const Tensor y = nn::scaled_dot_product_attention(q, k, k, {.is_causal = true});
  const Plan plan = plan_of({q, k}, grad(square(sum(y)), {q, k}));
  const Names kinds = kinds_of(plan.steps);
  CHECK(std::ranges::count(kinds, "row blocks") == 2);
  CHECK(std::ranges::count_if(plan.steps,
                              [](const Step& step) { return step.kernel.mask.has_value(); }) == 2);
  CHECK(plan.workspace_bytes.value() <= 6 * 4 * 1024 * 16 * 4);
}

TEST_CASE("a buffer is not overwritten by a kernel that reads it elsewhere") {
  const Tensor x = rows("x");
  const Tensor product = matmul(x, x);
  const Plan plan = plan_of({x}, {matmul(product * matrix_transpose(product), x)});
  REQUIRE(kinds_of(plan.steps) == Names{"contract", "kernel", "contract"});
  CHECK_FALSE(plan.share_memory(plan.steps[0].writes[0], plan.steps[1].writes[0]));
}

TEST_CASE("a chain of products takes turns between two buffers") {
  const Tensor x = rows("x");
  Tensor y = x;
  for (int i = 0; i < 10; ++i) y = matmul(y, x);
  CHECK(plan_of({x}, {y}).workspace_bytes == 2 * kMatrixBytes);
}

TEST_CASE("an update is made in place, after the last reader of the old value") {
  const Tensor x = rows("x");
  const Shared w = weights();
  const Plan plan = plan_of({x}, {matmul(x, w)}, {{w, w - sin(x)}});
  REQUIRE(kinds_of(plan.steps) == Names{"contract", "kernel"});
  CHECK(plan.resolve(plan.steps[1].writes[0]) == 1);
  CHECK(plan.workspace_bytes == 0);
}

TEST_CASE("an update that reads its target elsewhere goes through a copy") {
  const Shared w = weights();
  const Plan plan = plan_of({}, {}, {{w, matrix_transpose(w)}});
  REQUIRE(plan.steps.size() == 2);
  CHECK(plan.buffers[plan.steps[0].writes[0]].home == Home::workspace);
  CHECK(plan.resolve(plan.steps[1].writes[0]) == 0);
}

TEST_CASE("no shared value changes before the last step that can fail") {
  const Tensor x = rows("x");
  const Tensor picks = tensor("picks", {8}, int64);
  const Shared w = weights();
  const Plan plan = plan_of({x, picks}, {take(x, picks, {.axis = 0})}, {{w, w + x}});
  const Names kinds = kinds_of(plan.steps);
  const auto check = std::ranges::find(kinds, "checked_index") - kinds.begin();
  REQUIRE(check < std::ssize(kinds));
  for (const Step& step : ir::part(plan.steps, 0, check + 1)) {
    for (const BufferId buffer : step.writes) CHECK(plan.resolve(buffer) >= plan.first_output);
  }
}

TEST_CASE("a loop keeps a small carry on the stack, and what is invariant comes before it") {
  const Tensor xs = tensor("xs", {"n"});
  const Tensor rate = scalar("rate");
  const auto step = [&](const Tensor& carry, const Tensor& x) {
    return std::pair{carry * exp(rate) + x, x};
  };
  const Plan plan = plan_of({xs, rate}, {scan(step, 0.0, xs).first});
  const auto loop = std::ranges::find_if_not(plan.steps, &Step::is_kernel);
  REQUIRE(loop != plan.steps.end());
  CHECK(plan.buffers[loop->carries[0]].home == Home::local);
  CHECK(kinds_of(loop->bodies[0]) == Names{"kernel"});
  CHECK(step_with(plan, "exp") == 0);
}

TEST_CASE("a checkpoint computes again behind a barrier") {
  const Tensor x = rows("x");
  const auto layer = checkpoint([&](const Tensors& in) { return Tensors{tanh(matmul(in[0], x))}; });
  const Tensor cost = sum(square(layer({x})[0]));
  const Names kinds = kinds_of(plan_of({x}, {cost, grad(cost, x)}).steps);
  const auto barrier = std::ranges::find(kinds, "barrier");
  CHECK(std::count(kinds.begin(), barrier, "contract") == 1);
  CHECK(std::count(barrier, kinds.end(), "contract") == 3);
}

TEST_CASE("a buffer of many pieces is whole before any of its readers runs") {
  const Tensor x = tensor("x", {64});
  Tensors pieces;
  for (int i = 0; i < 100; ++i) pieces.push_back(sin(x + i));
  const Tensor all = concat(pieces);
  const Plan plan = plan_of({x}, {sum(exp(all)), flip(all)});
  const int reader = step_with(plan, "exp");
  std::size_t written = 0;
  for (const Step& step : ir::part(plan.steps, 0, reader)) {
    for (const Stage& stage : step.kernel.stages) written += stage.statements.size();
  }
  CHECK(written >= pieces.size());
}

}  // namespace
