#include "calling.hpp"

#include "control/control.hpp"
#include "function/callable.hpp"
#include "function/saving.hpp"
#include "interpreter/effort.hpp"
#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "ir/verify.hpp"
#include "target.hpp"

namespace croton::fuzz {
namespace {

using namespace ir;

constexpr double kMostEffort = 1 << 16;
constexpr std::int64_t kRunTimeSize = 4;

Array counting(DType dtype, const runtime::Extents& shape) {
  const Array values = Array::empty(int64, shape);
  int next = 0;
  for (std::int64_t& value : values.values<std::int64_t>()) value = next++ % 3;
  return values.astype(dtype);
}

/// Runs a program node by node, each with its sizes filled in, to find what a call would cost.
class Rehearsal {
 public:
  Rehearsal(const Program& program, bool checks_sizes)
      : program_(program), checks_sizes_(checks_sizes) {}

  /// The arguments for a call. Throws Error if there should be none.
  Arrays run() {
    for (const SizeParameter& parameter : program_.sizes) sizes_[parameter.symbol] = kRunTimeSize;
    for (const NodePtr& requirement : program_.requirements)
      requirement->primitive->evaluate({*requirement, {}, sizes_});
    Arrays arguments;
    for (const Tensor& input : program_.declared) {
      const runtime::Extents shape = value_of(input.shape(), sizes_);
      spend(static_cast<double>(runtime::element_count(shape)));
      arguments.push_back(counting(input.dtype(), shape));
    }
    Arrays inputs = arguments;
    for (const Tensor& shared : program_.shared) inputs.push_back(Shared(shared).get_value());
    inputs = joined(inputs, program_.constants);
    for (std::size_t i = 0; i < inputs.size(); ++i) record(program_.graph.inputs[i], inputs[i]);
    for (const NodePtr& node : topological_order(program_.graph)) {
      if (node->op != Op::input) evaluate(node);
    }
    for (const Tensor& output : program_.graph.outputs) {
      Shape room = output.shape();
      for (Size& size : room) size = upper_bound(size);
      const std::int64_t elements = runtime::element_count(value_of(room, sizes_));
      spend(static_cast<double>(elements));
      require_sound(values_.at(output).size() <= elements);
    }
    return arguments;
  }

 private:
  void spend(double effort) {
    effort_ += effort;
    if (effort_ > kMostEffort) throw Error("it is too large");
  }

  void require_sound(bool holds) const {
    if (checks_sizes_ && !holds) throw Error("its sizes do not agree");
    expect(holds, "the sizes of an imported model agree");
  }

  void record(const Tensor& tensor, const Array& value) {
    require_sound(value.shape() == value_of(tensor.shape(), sizes_));
    values_[tensor] = value;
  }

  std::vector<Type> filled_in(std::vector<Type> types) const {
    for (Type& type : types) type.shape = substitute(type.shape, sizes_);
    return types;
  }

  void evaluate(const NodePtr& node) {
    Tensors inputs;
    for (const Tensor& input : node->inputs) inputs.push_back(constant_node(values_.at(input)));
    Attributes attributes = node->attributes;
    if (node->op != Op::measure) attributes.typed = substitute(attributes.typed, sizes_);
    for (Graph& body : attributes.bodies)
      body = instantiate(body, placeholders(filled_in(types_of(body.inputs))), sizes_);
    const Graph alone{.outputs = outputs_of(
                          new_node(*node->primitive, inputs, attributes, filled_in(node->types)))};
    // A branch that is not taken need not be sound, even in a model.
    for_each_node(alone, [&](const NodePtr& each) {
      if (is_well_formed(*each)) return;
      require_sound(!attributes.bodies.empty());
      throw Error("a body's sizes do not agree");
    });
    const Graph core = to_core(alone);
    spend(effort_of(core));
    const Arrays results = Interpreter(core).run({}, sizes_);
    for (std::size_t i = 0; i < results.size(); ++i)
      record(output_of(node, static_cast<int>(i)), results[i]);
  }

  const Program& program_;
  bool checks_sizes_;
  SizeMap sizes_;
  TensorMap<Array> values_;
  double effort_ = 0;
};

}  // namespace

void call_if_small(const Function& function, bool checks_sizes) {
  const Program& program = compiler::Access::callable(function).program;
  succeeds<Error>([&] {
    Arrays arguments;
    if (succeeds<Error>([&] { arguments = Rehearsal(program, checks_sizes).run(); })) {
      function(arguments);
    } else {
      to_core(program.graph);
    }
  });
}

void require_well_formed(const Function& function) {
  try {
    compiler::saved_bytes(function);
  } catch (const Error& error) {
    // The writer tests its file with the reader, which so vouches for every imported node.
    const std::string_view cause = error.what();
    if (cause.find("limit") == std::string_view::npos &&
        cause.find("fit in 64 bits") == std::string_view::npos)
      throw;
  }
}

}  // namespace croton::fuzz
