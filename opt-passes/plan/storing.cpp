#include <ranges>

#include "algebra/narrow_products.hpp"
#include "plan/in_place.hpp"
#include "plan/stages.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// Keeps an expression's depth, and a kernel's size, bounded.
constexpr int kLargestInlined = 100;
/// A product computes its factor again for each block of the other one.
constexpr int kLargestFactor = 6;
/// A mask or a bias of so many elements is computed wherever it is used, if that reads little.
constexpr std::int64_t kLargeMask = 1 << 16;

struct Use {
  /// How often each element is read, on average. Slices that are each read once add up their
  /// shares.
  double count = 0;
  /// Some reader needs it in memory, or reads its elements more than once.
  bool repeated = false;
  bool compared = false;
  bool broadcast = false;
  /// A product reads it, and may compute it block by block.
  bool multiplied = false;
  /// How often gathers read each of its rows, on average.
  double gathered = 0;
};

struct Cost {
  int operations = 0;
  int loads = 0;
  bool costly = false;
  bool multiplies = false;
  /// Whether it is costly even on a GPU: a gather, or a costly operation on other than float32.
  bool slow = false;
  /// Whether it reads what a kernel has stored, which could as well compute it too.
  bool follows_kernel = false;
  /// Whether it reads the sums of a product of bytes.
  bool follows_sums = false;
  /// For a GPU, the stored tensors that it is computed from, if they are not broadcast.
  std::vector<Tensor> sources;

  void add(const Cost& more) {
    operations += more.operations;
    loads += more.loads;
    costly = costly || more.costly;
    multiplies = multiplies || more.multiplies;
    slow = slow || more.slow;
    follows_kernel = follows_kernel || more.follows_kernel;
    follows_sums = follows_sums || more.follows_sums;
    for (const Tensor& source : more.sources) {
      if (std::ranges::none_of(sources, [&](const Tensor& own) { return own.is(source); }))
        sources.push_back(source);
    }
  }
};

/// A GPU does dozens of operations in the time that it takes to move a number, so there only the
/// bytes count. recompute_to_save_bytes weighs the cases that are less clear.
bool is_cheap(const Cost& cost, DType dtype, Target target) {
  if (!cost.costly && cost.operations <= (cost.loads == 0 ? 8 : 2) && cost.loads <= 1) return true;
  constexpr int kMostRepeated = 24;
  std::size_t bytes = 0;
  for (const Tensor& source : cost.sources) bytes += itemsize(source.dtype());
  return target == Target::gpu && !cost.slow && cost.operations <= kMostRepeated &&
         bytes <= itemsize(dtype);
}

bool is_transparent(const Node& node) { return is_view(node.op) && !merges_axes(node); }

bool widens_halves(const Node& node) {
  return node.attributes.scalar == &kCast && node.types[0].dtype == float32 &&
         runtime::is_half(node.inputs[0].dtype());
}

double share_of(const Node& view) {
  if (view.op != Op::slice) return 1;
  // Rounded down, so that shares of a whole never add up to more.
  return (1 - 1e-9) * static_cast<double>(estimate(product(view.types[0].shape))) /
         static_cast<double>(std::max<std::int64_t>(estimate(view.inputs[0].size()), 1));
}

/// Whether a slice takes one index of a last axis, so that its own elements lie apart.
bool is_column(const Node& node) {
  return node.op == Op::slice && node.types[0].shape.back() == 1 &&
         node.inputs[0].shape().back() != 1 && estimate(product(node.types[0].shape)) >= 4;
}

/// How often a gather reads each row of its table, on average. 0 if it picks single elements.
double share_of_rows(const Node& gather) {
  const Tensor& table = gather.inputs[0];
  if (std::ssize(gather.inputs) > table.ndim() || estimate(table.shape(-1)) < 4) return 0;
  return static_cast<double>(estimate(product(gather.types[0].shape))) /
         static_cast<double>(std::max<std::int64_t>(estimate(table.size()), 1));
}

/// Whether a transposed table is worth a copy, in which the elements of a row lie together.
bool repays_transposing(const Node& node, const Use& use) {
  return use.gathered >= 2 && node.op == Op::permute &&
         axes_of(node).back() != node.inputs[0].ndim() - 1;
}

/// Whether the node computes its input's elements as it goes, each once.
bool streams(const Node& node, std::size_t input) {
  if (node.op == Op::gather) return input > 0;
  if (node.op == Op::scan || node.op == Op::while_loop) return false;
  return node.op == Op::map || node.op == Op::reduce || node.op == Op::insert ||
         node.op == Op::concatenate || node.op == Op::scatter;
}

}  // namespace

bool merges_axes(const Node& reshape) {
  if (reshape.op != Op::reshape) return false;
  auto next = reshape.types[0].shape.begin();
  for (const Size& size : reshape.inputs[0].shape()) {
    for (Size covered = 1; covered != size; covered = covered * *next++) {
      if (next == reshape.types[0].shape.end()) return true;
    }
  }
  return std::any_of(next, reshape.types[0].shape.end(),
                     [](const Size& size) { return size != 1; });
}

TensorSet choose_stored(const Graph& graph, Target target) {
  const Order order = topological_order(graph);
  TensorMap<Use> uses;
  for (const Tensor& output : graph.outputs) ++uses[output].count;
  for (const NodePtr& each : std::views::reverse(order)) {
    const Node& node = *each;
    const Use own = uses[{node, 0}];
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      Use& use = uses[node.inputs[i]];
      // If either is worth storing, the halves are.
      const bool transparent =
          is_transparent(node) || (target == Target::gpu && widens_halves(node) && !own.repeated);
      const bool expands = (node.op == Op::broadcast || node.op == Op::window) &&
                           product(node.types[0].shape) != node.inputs[0].size();
      use.count += transparent ? (own.count > 1 ? 2 : own.count * share_of(node)) : 1;
      if (node.op == Op::gather && i == 0) use.gathered += share_of_rows(node);
      use.broadcast = use.broadcast || (transparent && (own.broadcast || expands));
      const bool multiplies = node.op == Op::contract && target == Target::cpu;
      use.multiplied = use.multiplied || multiplies || (transparent && own.multiplied);
      use.repeated = use.repeated ||
                     (transparent ? own.repeated || expands : !multiplies && !streams(node, i));
      use.compared = use.compared || (transparent && own.compared) ||
                     (node.attributes.scalar == &kMaximum || node.attributes.scalar == &kMinimum);
    }
  }

  const auto cost_of_loading = [&](const Tensor& source) {
    const Op op = op_of(source);
    return Cost{.loads = 1,
                .follows_kernel = op != Op::input,
                .follows_sums = op == Op::contract && source.dtype() == int32,
                .sources = target == Target::gpu ? Tensors{source} : Tensors()};
  };
  TensorSet stored = reads_of_overwritten(graph);
  TensorMap<Cost> costs;
  for (const NodePtr& node : order) {
    Cost& cost = costs[{*node, 0}];
    if (stored.contains({*node, 0}) || (is_column(*node) && uses[{*node, 0}].broadcast) ||
        repays_transposing(*node, uses[{*node, 0}])) {
      stored.insert({*node, 0});
      cost = cost_of_loading(output_of(node));
      continue;
    }
    if (is_transparent(*node)) {
      cost = costs[node->inputs[0]];
      // What is broadcast stays in the cache.
      if (node->op == Op::broadcast) {
        cost.loads = 0;
        cost.sources.clear();
      }
      continue;
    }
    if (node->op != Op::map && node->op != Op::gather) {
      if (node->op != Op::iota && node->op != Op::size && node->op != Op::constant)
        cost = cost_of_loading(output_of(node));
      continue;
    }
    cost = {1, 0, node->op == Op::gather || node->attributes.scalar->costly,
            node->attributes.scalar == &kMultiply};
    cost.slow = cost.costly && (node->op == Op::gather || node->types[0].dtype != float32);
    for (const Tensor& input : node->inputs)
      cost.add(index_of(input) == 0 ? costs[input] : cost_of_loading(input));
    const Use& use = uses[{*node, 0}];
    // A value that is compared with its own maximum must be one value, and fused multiply-adds may
    // round differently wherever it is computed again.
    const bool cheap = is_cheap(cost, node->types[0].dtype, target) &&
                       !(use.compared && cost.multiplies) && !node->types[0].shape.empty();
    if (target == Target::gpu && widens_halves(*node) && !use.repeated) continue;
    const Type& type = node->types[0];
    const bool is_large = target == Target::cpu && estimate(product(type.shape)) >= kLargeMask;
    const bool is_index = cheap && cost.loads == 0 && (!is_floating(type.dtype) || is_large);
    const bool suits_packing =
        use.count <= 1 && !cost.costly && !cost.follows_kernel && cost.operations <= kLargestFactor;
    // Bytes take a quarter of the room of their sums, and are widened as fast as they are loaded.
    const bool narrows_sums = cost.follows_sums && itemsize(type.dtype) == 1 && type.dtype != bool_;
    const bool only_widens = target == Target::cpu && widens_bytes(*node) && cost.operations == 1;
    if (narrows_sums || (use.repeated && !is_index && !only_widens) ||
        (use.multiplied && !suits_packing) || (use.count > 1 && !cheap) ||
        cost.operations > kLargestInlined) {
      stored.insert({*node, 0});
      cost = cost_of_loading(output_of(node));
    }
  }
  return stored;
}

}  // namespace croton::passes
