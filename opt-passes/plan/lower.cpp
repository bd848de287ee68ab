// From a graph to one statement or step per stored value.

#include "algebra/inserts.hpp"
#include "control/buffers.hpp"
#include "control/control.hpp"
#include "gpu/fuse_attention.hpp"
#include "gpu/select_library_calls.hpp"
#include "plan/in_place.hpp"
#include "plan/matrix_units.hpp"
#include "plan/stages.hpp"

namespace croton::passes {

using namespace ir;

namespace {

using Home = Buffer::Home;
using Kind = Statement::Kind;

/// The most elements of a buffer that a loop keeps on the stack.
constexpr std::int64_t kLargestLocal = 32;

bool fits_on_stack(const Size& elements) {
  return elements.is_static() && elements.value() > 0 && elements.value() <= kLargestLocal;
}

bool can_fail(const Step& step, Target target) {
  if (step.is_kernel()) return false;
  const auto inner_can_fail = [&](const Step& inner) { return can_fail(inner, target); };
  return ir::can_fail(step.node->op) || insists_on_algorithm(*step.node) ||
         is_interruptible(step, target) || std::ranges::any_of(step.bodies, [&](const Block& body) {
           return std::ranges::any_of(body, inner_can_fail);
         });
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// Whether only the margins are worth filling, so that whatever computes the inside can store it.
bool is_large_padding(const InsertChain& chain, const Plan& plan) {
  const std::int64_t fewest_elements =
      plan.target == Target::gpu ? 1 << 22 : (plan.is_small ? 512 : 4096);
  const Node& insert = *chain.inserts[0];
  return chain.inserts.size() == 1 && uniform_value(chain.base) &&
         std::ranges::all_of(insert.get<Spacing>().steps, [](auto step) { return step == 1; }) &&
         estimate(insert.inputs[1].size()) >= fewest_elements;
}

/// The scatters of which only what they wrote is read, so that their bases are not needed.
TensorSet scatters_read_back(const Order& order, const TensorMap<int>& uses) {
  TensorSet found;
  for (const NodePtr& node : order) {
    if (node->op != Op::gather) continue;
    const Node& source = node_of(node->inputs[0]);
    if (source.op == Op::scatter && source.attributes.scalar == nullptr &&
        uses.at(node->inputs[0]) == 1 &&
        same_tensors(part(source.inputs, 2), part(node->inputs, 1)))
      found.insert(node->inputs[0]);
  }
  return found;
}

/// Where a graph's output goes.
struct Destination {
  BufferId buffer;
  /// The buffer is also an input, so it is written only once nothing needs its old value.
  bool is_update = false;
};

class Lowering {
 public:
  Lowering(Plan& plan, bool is_entry) : plan_(plan), reader_(plan.exprs), is_entry_(is_entry) {}

  Block lower(const Graph& graph, const std::vector<BufferId>& inputs,
              std::vector<Destination> outputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i)
      reader_.stored.insert(graph.inputs[i], inputs[i]);
    std::vector<Update> updates;
    std::vector<BufferId> staged;
    const auto first_own = static_cast<BufferId>(plan_.buffers.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const BufferId* unchanged = reader_.stored.find(graph.outputs[i]);
      if (outputs[i].is_update && (unchanged == nullptr || *unchanged != outputs[i].buffer)) {
        updates.push_back(
            {outputs[i].buffer, staged.emplace_back(new_buffer(type_of(graph.outputs[i])))});
        outputs[i].buffer = staged.back();
      }
      Tensor source = graph.outputs[i];
      while (op_of(source) == Op::reshape) source = node_of(source).inputs[0];
      destinations_.insert(source, outputs[i].buffer);
    }
    const TensorSet chosen = choose_stored(graph, plan_.target);
    const Order order =
        order_with_early_reads(graph,
                               plan_.target == Target::gpu || has_any(graph, {Op::contract})
                                   ? order_with_early_sums(graph, chosen)
                                   : topological_order(graph),
                               chosen);
    const bool has_inserts = has_any(graph, {Op::insert, Op::scatter});
    if (has_inserts) uses_ = count_uses(graph);
    if (has_inserts) read_back_ = scatters_read_back(order, uses_);
    const NodeSet inner = has_inserts ? inner_inserts(order, uses_) : NodeSet();
    for (const NodePtr& node : order) {
      const OriginScope scope(node->origin);
      const bool is_output = destinations_.contains({*node, 0}) && !is_view(node->op);
      if (!inner.contains(node.get())) lower_node(node, chosen.contains({*node, 0}) || is_output);
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const OriginScope scope(node_of(graph.outputs[i]).origin);
      if (dense_if_stored(graph.outputs[i]) != outputs[i].buffer)
        copy(outputs[i].buffer, graph.outputs[i], contains(staged, outputs[i].buffer));
    }
    Block block = fuse(plan_, std::move(steps_), first_own, staged);
    commit(block, updates, first_own);
    return block;
  }

  BufferId new_buffer(const Type& type, Home home = Home::workspace, int index = -1) {
    plan_.buffers.push_back({type.dtype, product(type.shape), home, index});
    return static_cast<BufferId>(plan_.buffers.size()) - 1;
  }

 private:
  void lower_node(const NodePtr& node, bool is_stored) {
    const Tensor result = output_of(node);
    const Tensors& inputs = node->inputs;
    switch (node->op) {
      case Op::input:
      case Op::size:
      case Op::iota:
      case Op::broadcast:
      case Op::window: return;
      case Op::constant:
        if (array_of(*node).size() == 1) return;
        plan_.buffers[reader_.stored[result] = new_buffer(type_of(result), Home::constant)].values =
            array_of(*node);
        return;
      case Op::reshape:
        if (merges_axes(*node)) reader_.stored.insert(result, dense(inputs[0]));
        return;
      case Op::permute:
      case Op::slice:
      case Op::map:
      case Op::gather:
        if (is_stored) reader_.stored.insert(result, assign(buffer_for(result), result));
        return;
      case Op::reduce: return lower_reduce(*node, reader_.stored[result] = buffer_for(result));
      case Op::contract: return lower_product(*node, reader_.stored[result] = buffer_for(result));
      case Op::concatenate:
        return lower_concatenate(*node, reader_.stored[result] = buffer_for(result));
      case Op::insert:
        return lower_inserts({*node, uses_}, reader_.stored[result] = buffer_for(result));
      case Op::scatter:
        reader_.stored[result] = buffer_for(result);
        if (!read_back_.contains(result)) copy(reader_.stored.at(result), inputs[0]);
        return lower_scatter(*node, reader_.stored.at(result));
      default: return is_attention(*node) ? lower_attention(node) : lower_step(node);
    }
  }

  BufferId buffer_for(const Tensor& tensor) {
    const BufferId* destination = destinations_.find(tensor);
    return destination != nullptr ? *destination : new_buffer(type_of(tensor));
  }

  /// The buffer that holds exactly the tensor's elements, in order, or -1.
  BufferId dense_if_stored(const Tensor& tensor) {
    const NestIndex index = Reader::loop_index(tensor.shape());
    const Expr expr = plan_.exprs[reader_.read(tensor, index)];
    const bool is_dense =
        expr.kind == Expr::Kind::load && expr.offset == Reader::dense_offset(tensor.shape(), index);
    return is_dense && plan_.buffers[expr.buffer].elements == tensor.size() ? expr.buffer : -1;
  }

  BufferId dense(const Tensor& tensor) {
    if (const BufferId* stored = reader_.stored.find(tensor)) return *stored;
    BufferId buffer = dense_if_stored(tensor);
    if (buffer < 0) buffer = assign(buffer_for(tensor), tensor);
    return reader_.stored[tensor] = buffer;
  }

  void add(const Shape& shape, Statement statement) {
    if (contains(shape, 0)) return;
    statement.domain = without_ones(shape);
    statement.origin = current_origin();
    Stage& stage = steps_.emplace_back().kernel.stages.emplace_back(Stage{statement.domain});
    stage.statements.push_back(std::move(statement));
  }

  BufferId assign(BufferId buffer, const Tensor& value) {
    write_region(buffer, value.shape(), value, Region::whole(value.shape()), Kind::assign, nullptr);
    return buffer;
  }

  /// An assignment that may prove idle, if `value` is in a buffer that nothing needs afterwards.
  BufferId copy(BufferId buffer, const Tensor& value, bool may_be_idle = true) {
    const std::size_t before = steps_.size();
    assign(buffer, value);
    if (steps_.size() > before)
      steps_.back().kernel.stages[0].statements[0].may_be_idle = may_be_idle;
    return buffer;
  }

  void write_region(BufferId buffer, const Shape& shape, const Tensor& value, const Region& region,
                    Kind kind, const ScalarOp* combine, bool is_apart = false) {
    if (contains(value.shape(), 0)) return;
    const NestIndex index = Reader::loop_index(value.shape());
    NestIndex places(index.size());
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      places[axis].base = region.starts[axis];
      places[axis].add(index[axis], region.steps[axis]);
    }
    add(value.shape(), {.kind = kind,
                        .buffer = buffer,
                        .offset = Reader::dense_offset(shape, places),
                        .value = reader_.read(value, index),
                        .combine = combine,
                        .is_apart = is_apart});
  }

  void lower_inserts(const InsertChain& chain, BufferId buffer) {
    const bool is_disjoint = chain.is_disjoint();
    const bool overwrites = is_disjoint && chain.overwrites();
    const bool pads = overwrites && is_large_padding(chain, plan_);
    const bool tiles = pads || (overwrites && chain.is_as_large_as_base());
    if (pads && !plan_.is_small) fill_margins(buffer, chain.base, region_of(*chain.inserts[0]));
    if (!tiles) copy(buffer, chain.base);
    for (const Node* insert : chain.inserts) {
      const OriginScope scope(insert->origin);
      write_region(buffer, chain.base.shape(), insert->inputs[1], region_of(*insert),
                   tiles ? Kind::assign : Kind::update,
                   overwrites ? nullptr : insert->attributes.scalar, is_disjoint);
    }
    // Until now, the margins' room may have held what the inside was computed from.
    if (pads && plan_.is_small) fill_margins(buffer, chain.base, region_of(*chain.inserts[0]));
  }

  /// Writes the uniform `base` all around a region.
  void fill_margins(BufferId buffer, const Tensor& base, const Region& inside) {
    const Tensor value = literal(*uniform_value(base), base.dtype());
    Region rest = Region::whole(base.shape());
    for (const int axis : axis_range(base.ndim())) {
      const Size end = inside.starts[axis] + inside.shape[axis];
      for (const auto& [start, count] :
           {std::pair{Size(0), inside.starts[axis]}, {end, base.shape()[axis] - end}}) {
        rest.starts[axis] = start;
        rest.shape[axis] = count;
        write_region(buffer, base.shape(), broadcast(value, rest.shape), rest, Kind::assign,
                     nullptr);
      }
      rest.starts[axis] = inside.starts[axis];
      rest.shape[axis] = inside.shape[axis];
    }
  }

  void lower_concatenate(const Node& node, BufferId buffer) {
    const int axis = node.get<OneAxis>().axis;
    Size start = 0;
    for (const Tensor& piece : node.inputs) {
      write_region(buffer, node.types[0].shape, piece,
                   Region::along(piece.shape(), axis, start, piece.shape()[axis]), Kind::assign,
                   nullptr);
      start = start + piece.shape()[axis];
    }
  }

  void lower_reduce(const Node& node, BufferId buffer) {
    const Tensor& input = node.inputs[0];
    const Type& type = node.types[0];
    const ScalarOp* op = node.attributes.scalar;
    const Size terms = product(picked(input.shape(), axes_of(node)));
    if (terms == 0) {
      assign(buffer, broadcast(literal(identity_of(*op, type.dtype), type.dtype), type.shape));
      return;
    }
    const NestIndex index = Reader::loop_index(input.shape());
    const Offset offset =
        Reader::dense_offset(type.shape, picked(index, other_axes(axes_of(node), input.ndim())));
    add(input.shape(), {.kind = terms == 1 ? Kind::assign : Kind::reduce,
                        .buffer = buffer,
                        .offset = offset,
                        .value = reader_.read(input, index),
                        .combine = terms == 1 ? nullptr : op});
  }

  void lower_scatter(const Node& node, BufferId buffer) {
    const Tensor& values = node.inputs[1];
    const NestIndex index = Reader::loop_index(values.shape());
    const std::size_t rank = node.inputs[2].shape().size();
    NestIndex places;
    for (const Tensor& picks : part(node.inputs, 2))
      places.push_back(reader_.read_index(picks, part(index, 0, rank)));
    places = joined(places, part(index, rank));
    std::vector<int> distinct = axis_range(static_cast<int>(without_ones(values.shape()).size()));
    std::erase_if(distinct, [&](int axis) { return !contains(places, Offset::of_axis(axis)); });
    add(values.shape(), {.kind = Kind::scatter,
                         .buffer = buffer,
                         .offset = Reader::dense_offset(node.types[0].shape, places),
                         .value = reader_.read(values, index),
                         .combine = node.attributes.scalar,
                         .distinct_axes = distinct});
  }

  /// A GPU's libraries take only what lies in memory, with one stride per axis.
  ExprId read_factor(const Tensor& factor, const NestIndex& index) {
    const ExprId id = reader_.read(factor, index);
    const Expr& expr = plan_.exprs[id];
    if (plan_.target == Target::cpu ||
        (expr.kind == Expr::Kind::load && expr.offset.lookups.empty()))
      return id;
    dense(factor);
    return reader_.read(factor, index);
  }

  /// The domain is the result's axes, and then the depth.
  void lower_product(const Node& node, BufferId buffer) {
    const Labels labels = labels_of(node);
    const Type& type = node.types[0];
    Shape shape = type.shape;
    std::vector<int> order = labels.result;
    for (const int axis : axis_range(node.inputs[0].ndim())) {
      if (contains(order, labels.a[axis])) continue;
      order.push_back(labels.a[axis]);
      shape.push_back(node.inputs[0].shape()[axis]);
    }
    if (contains(shape, 0)) {
      assign(buffer, zeros_of(type));
      return;
    }
    Statement product{.kind = Kind::product, .buffer = buffer, .combine = &kAdd};
    NestIndex index = Reader::loop_index(shape);
    product.offset = Reader::dense_offset(type.shape, index);
    for (const int axis : axis_range(node.inputs[1].ndim())) {
      if (node.primitive != &kPanelContract || contains(order, labels.b[axis])) continue;
      order.push_back(labels.b[axis]);
      index.emplace_back();
      product.panels = {std::max(strides_of(node.inputs[1])[axis].value(),
                                 ir::product(part(node.inputs[1].shape(), axis + 1)).value()),
                        without_ones(type.shape).back().value()};
    }
    const ExprId left = read_factor(node.inputs[0], picked(index, positions_in(order, labels.a)));
    const ExprId right = read_factor(node.inputs[1], picked(index, positions_in(order, labels.b)));
    product.value = plan_.exprs.intern({.kind = Expr::Kind::apply,
                                        .dtype = type.dtype,
                                        .op = node.attributes.scalar,
                                        .operands = {left, right},
                                        .origin = node.origin});
    add(shape, std::move(product));
    steps_.back().kernel.depth = static_cast<int>(without_ones(type.shape).size());
    steps_.back().kernel.blocks = Kernel::Blocks::tiles;
  }

  /// Operands stay where they lie, if their rows are whole and begin at multiples of 16 bytes.
  void lower_attention(const NodePtr& node) {
    Step step{.node = node};
    for (const Tensor& input : node->inputs) {
      const NestIndex index = Reader::index_of_axes(input.shape());
      const Expr load = plan_.exprs[reader_.read(input, index)];
      const auto is_in_rows = [&](int axis) {
        const Size stride = load.offset.stride(axis);
        return axis == input.ndim() - 1
                   ? stride == 1
                   : input.shape()[axis] == 1 || (estimate(stride) > 0 && stride % 8 == 0);
      };
      const bool stays = load.kind == Expr::Kind::load && load.offset.lookups.empty() &&
                         load.offset.base % 8 == 0 &&
                         std::ranges::all_of(axis_range(input.ndim()), is_in_rows);
      step.reads.push_back(stays ? load.buffer : dense(input));
      step.places.push_back(stays ? load.offset : Reader::dense_offset(input.shape(), index));
    }
    for (const Tensor& result : outputs_of(node))
      step.writes.push_back(reader_.stored[result] = buffer_for(result));
    steps_.push_back(std::move(step));
  }

  void lower_step(const NodePtr& node) {
    Step step{.node = node};
    std::size_t carries = node->op == Op::while_loop ? node->types.size() : 0;
    if (node->op == Op::scan) carries = loop_of(*node).carries;
    // A result that continues an input begins as its copy, as a carry does.
    std::vector<int> continued = is_control_flow(node->op)
                                     ? continued_inputs(*node)
                                     : std::vector<int>(node->types.size(), -1);
    std::ranges::copy(axis_range(static_cast<int>(carries)), continued.begin());
    const Tensors results = is_effect(node->op) ? Tensors() : outputs_of(node);
    step.reads.resize(node->inputs.size());
    for (const int i : axis_range(static_cast<int>(node->inputs.size()))) {
      if (!contains(continued, i)) step.reads[i] = dense(node->inputs[i]);
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      const BufferId buffer = step.writes.emplace_back(buffer_for(results[i]));
      if (continued[i] >= 0) step.reads[continued[i]] = copy(buffer, node->inputs[continued[i]]);
      reader_.stored[results[i]] = buffer;
    }
    if (runs_bodies(node->op)) lower_bodies(step, carries);
    steps_.push_back(std::move(step));
  }

  void lower_bodies(Step& step, std::size_t carries) {
    const Node& node = *step.node;
    const Graph& last = node.attributes.bodies.back();
    const auto first_scoped = static_cast<BufferId>(plan_.buffers.size());
    std::vector<BufferId> inputs = part(step.reads, node.op == Op::cond ? 1 : 0);
    for (int i = static_cast<int>(carries);
         node.op == Op::scan && i < loop_of(node).first_captured(); ++i) {
      inputs[i] = new_buffer(type_of(last.inputs[i]), Home::row, inputs[i]);
    }
    std::vector<Destination> outputs;
    for (std::size_t i = 0; i < step.writes.size(); ++i) {
      const Type& type = type_of(last.outputs[i]);
      const auto continued = std::ranges::find(step.reads, step.writes[i]) - step.reads.begin();
      if (i < carries) {
        inputs[i] = new_buffer(type, fits_on_stack(product(type.shape)) ? Home::local : Home::alias,
                               inputs[i]);
        outputs.push_back({step.carries.emplace_back(inputs[i]), true});
      } else if (node.op != Op::scan) {
        outputs.push_back({step.writes[i], continued < std::ssize(step.reads)});
      } else if (continued < std::ssize(step.reads)) {
        outputs.push_back({inputs[continued], true});
      } else {
        outputs.push_back({new_buffer(type, Home::row, step.writes[i])});
      }
    }
    if (node.op == Op::while_loop) step.test = new_buffer({bool_, {}}, Home::local);
    for (const Graph& body : node.attributes.bodies) {
      const bool is_test = node.op == Op::while_loop && step.bodies.empty();
      step.bodies.push_back(
          Lowering(plan_, false)
              .lower(body, inputs, is_test ? std::vector<Destination>{{step.test}} : outputs));
    }
    const bool has_stack = plan_.target == Target::cpu || runs_in_one_thread(step);
    for (const BufferId carry : has_stack ? std::vector<BufferId>() : step.carries)
      plan_.buffers[carry].home = Home::alias;
    if (!has_stack && step.test >= 0)
      plan_.buffers[step.writes.emplace_back(step.test)].home = Home::workspace;
    std::vector<bool> nested(plan_.buffers.size() - first_scoped);
    const auto mark_nested = [&](const auto& self, const Step& outer) -> void {
      for (const Block& body : outer.bodies) {
        for (const Step& inner : body) {
          for (const BufferId id : inner.scoped) nested[id - first_scoped] = true;
          self(self, inner);
        }
      }
    };
    mark_nested(mark_nested, step);
    // A long body keeps its values in the workspace, so that the stack stays small.
    constexpr std::size_t kMostLocals = 256;
    for (BufferId id = first_scoped; id < std::ssize(plan_.buffers); ++id) {
      Buffer& buffer = plan_.buffers[id];
      if (nested[id - first_scoped]) continue;
      if (has_stack && buffer.home == Home::workspace && fits_on_stack(buffer.elements) &&
          step.scoped.size() < kMostLocals)
        buffer.home = Home::local;
      if (buffer.home == Home::local || buffer.home == Home::row) step.scoped.push_back(id);
    }
  }

  /// Each staged value is computed straight into its target where nothing later needs the old value
  /// or, for shared values, can fail. The others are copied at the end.
  void commit(Block& block, const std::vector<Update>& updates, BufferId first_own) {
    if (updates.empty()) return;
    const auto find_last_failure = [&] {
      int position = is_entry_ ? static_cast<int>(block.size()) - 1 : -1;
      while (position >= 0 && !can_fail(block[position], plan_.target)) --position;
      return position;
    };
    drop_copies(plan_, block, updates, first_own, find_last_failure() + 1);
    const int last_failure = find_last_failure();
    IdMap<int> first_write;
    IdMap<int> last_read;
    // Of the copies that lie in each target.
    IdMap<int> last_use;
    for (const int position : axis_range(static_cast<int>(block.size()))) {
      for (const BufferId buffer : block[position].writes) first_write.insert(buffer, position);
      for (const BufferId buffer : block[position].reads) last_read[buffer] = position;
      for (const BufferId buffer : joined(block[position].reads, block[position].writes)) {
        if (buffer >= first_own && plan_.buffers[buffer].home == Home::alias)
          last_use[plan_.buffers[buffer].index] = position;
      }
    }
    steps_.clear();
    for (const auto& [target, staged] : updates) {
      // It is empty, or in its place already.
      if (!first_write.contains(staged) || plan_.buffers[staged].home == Home::alias) continue;
      const int write = first_write.at(staged);
      const int read = last_read.contains(target) ? last_read.at(target) : -1;
      const bool is_vacant = !last_use.contains(target) || last_use.at(target) < write;
      // On a GPU, an error stops the kernels that follow it, but not the calls of libraries.
      const bool can_stop = plan_.target == Target::cpu || last_failure < 0 ||
                            (block[write].is_kernel() && !block[write].kernel.has_product());
      if (write > last_failure && can_stop && is_vacant &&
          (read < write ||
           (read == write && Overwrites(plan_, block[write]).allows(staged, target)))) {
        plan_.buffers[staged].home = Home::alias;
        plan_.buffers[staged].index = target;
        continue;
      }
      const Tensor flat =
          placeholder({plan_.buffers[staged].dtype, {plan_.buffers[staged].elements}});
      reader_.stored[flat] = staged;
      assign(target, flat);
    }
    std::ranges::move(fuse(plan_, std::move(steps_), INT32_MAX, {}), std::back_inserter(block));
  }

  Plan& plan_;
  Reader reader_;
  bool is_entry_;
  Block steps_;
  TensorMap<BufferId> destinations_;
  TensorMap<int> uses_;
  TensorSet read_back_;
};

}  // namespace

Plan make_plan(const Graph& graph, std::size_t first_updated, std::size_t updated, Target target,
               bool is_small) {
  Plan plan{target, is_small};
  Lowering lowering(plan, true);
  std::vector<BufferId> inputs;
  std::vector<Destination> outputs;
  const auto new_argument = [&](const Tensor& tensor) {
    return lowering.new_buffer(type_of(tensor), Home::argument,
                               static_cast<int>(plan.buffers.size()));
  };
  for (const Tensor& input : graph.inputs) inputs.push_back(new_argument(input));
  plan.first_output = static_cast<BufferId>(inputs.size());
  for (const Tensor& output : part(graph.outputs, 0, graph.outputs.size() - updated))
    outputs.push_back({new_argument(output)});
  for (std::size_t i = 0; i < updated; ++i) outputs.push_back({inputs[first_updated + i], true});
  Block steps = lowering.lower(walked(graph), inputs, outputs);
  plan.steps = std::move(steps);
  if (target == Target::gpu) bundle_small_maps(plan);
  assign_workspace(plan);
  return plan;
}

}  // namespace croton::passes
