#include "emit/interface.hpp"

#include "c/size_names.hpp"
#include "c/text.hpp"
#include "emit/names.hpp"
#include "function/pipeline.hpp"
#include "ir/build.hpp"

namespace croton::emit {
namespace {

using codegen::comment_text;

/// Tells the user's name, where C could not take it.
std::string alias_note(const std::string& wanted, const std::string& given) {
  return wanted.empty() || wanted == given ? "" : fmt::format(", named '{}'", comment_text(wanted));
}

}  // namespace

Interface::Interface(const ir::Program& program, const std::vector<std::string>& output_names,
                     const EmitOptions& options)
    : program(program), options(options), name(options.name) {
  std::set<std::string> global{name + "_state", name + "_threads", macro("SELF_TEST"),
                               macro("WORKSPACE_BYTES"), macro("ROOMS")};
  if (is_cuda()) global.insert(name + "_context");
  std::set<std::string> ours = global;
  if (is_cuda()) ours.insert("context");
  ours.insert({"workspace", "workers", "threads", "weights", "state"});
  if (!program.rooms.empty()) ours.insert("rooms");
  for (std::size_t i = 0; output_names.empty() && i < program.outputs; ++i)
    ours.insert({fmt::format("out{}", i), fmt::format("out{}_shape", i)});
  Identifiers parameters(ours);

  if (options.separate_weights)
    weights = {variable("const void *", "weights", "the contents of " + name + ".weights")};
  for (const std::string& wanted : ir::size_names(program)) {
    const std::string given = parameters.claim(wanted, "n");
    sizes.push_back({"int64_t ", given, fmt::format("size{}", sizes.size()),
                     "a run-time size" + alias_note(wanted, given)});
  }
  if (!program.rooms.empty()) {
    sizes.push_back(
        variable("int64_t *", "rooms",
                 fmt::format("{} bounds on sizes that depend on data; they may start at 0",
                             macro("ROOMS"))));
  }
  for (const Tensor& input : program.declared) {
    const std::string local = fmt::format("in{}", inputs.size());
    const std::string given = parameters.claim(input.name().empty() ? local : input.name(), "in");
    inputs.push_back({"const " + c_type(input.dtype()) + " *", given, local,
                      "input, " + describe(input) + alias_note(input.name(), given)});
  }
  Identifiers fields(global);
  for (const Tensor& shared : ir::part(program.shared, 0, program.updated)) {
    const std::string given = fields.claim(
        shared.name().empty() ? fmt::format("shared{}", members.size()) : shared.name(), "shared");
    members.push_back({c_type(shared.dtype()) + " ", given, "state->" + given,
                       describe(shared) + alias_note(shared.name(), given)});
  }
  results.resize(program.result_count());
  for (std::size_t i = 0, next_shape = program.outputs; i < program.outputs; ++i) {
    const Tensor& output = program.graph.outputs[i];
    const std::string local = fmt::format("out{}", i);
    const std::size_t first_replaced = program.outputs - program.replaced;
    std::string wanted = i < output_names.size() ? output_names[i] : "";
    if (i >= first_replaced)
      wanted = "new_" + inputs[inputs.size() - program.resizable.size() + i - first_replaced].name;
    const std::string given = wanted.empty() ? local : parameters.claim(wanted, "out");
    results[i] = {c_type(output.dtype()) + " *", given, local,
                  "output, " + describe(output) + alias_note(wanted, given)};
    result_order.push_back(i);
    if (!ir::depends_on_data(output.shape())) continue;
    results[i].note += fmt::format(", with room for {}_{}_capacity() elements", name, given);
    results[next_shape] = {
        "int64_t *", wanted.empty() ? local + "_shape" : parameters.claim(given + "_shape", "out"),
        local + "_shape", fmt::format("output, int64 [{}], the shape of {}", output.ndim(), given)};
    result_order.push_back(next_shape++);
  }
}

Variables Interface::arguments() const {
  Variables all = ir::joined(weights, inputs);
  if (!members.empty())
    all.push_back(variable(name + "_state *", "state", "read, and updated if the call succeeds"));
  for (const std::size_t i : result_order) all.push_back(results[i]);
  return ir::joined(all, sizes);
}

std::string Interface::entry(const std::string& suffix) const {
  return name + suffix + (options.separate_weights ? "_with_weights" : "");
}

std::string Interface::macro(const std::string& suffix) const {
  std::string capitals = name;
  for (char& c : capitals) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return capitals + "_" + suffix;
}

std::string Interface::expression(const Size& size) const {
  return codegen::size_expression(size, compiler::size_symbols(program));
}

std::string Interface::describe(const Size& size) const {
  const auto size_name = [&](const ir::Symbol& symbol) {
    if (symbol.is_room)
      return fmt::format("rooms[{}]", std::ranges::find(program.rooms, symbol, &ir::Room::symbol) -
                                          program.rooms.begin());
    const auto found = std::ranges::find(program.sizes, symbol, &ir::SizeParameter::symbol);
    return sizes.at(found - program.sizes.begin()).name;
  };
  return (ir::depends_on_data(size) ? "at most " : "") +
         ir::spell(ir::upper_bound(size), {size_name});
}

std::string Interface::describe(const Tensor& tensor) const {
  std::vector<std::string> axes;
  for (const Size& size : tensor.shape()) axes.push_back(describe(size));
  return fmt::format("{} [{}]", name_of(tensor.dtype()), codegen::join(axes));
}

void Code::add_function(const std::string& comment, const std::string& result,
                        const std::string& name, const Variables& parameters,
                        const std::string& body) {
  if (!comment.empty()) header += fmt::format("\n/* {} */\n", comment);
  header += fmt::format("{}{}({});\n", result, name, parameter_list(parameters, &Variable::name));
  source += codegen::indented(fmt::format("\n{}{}({}) {{\n{}}}\n", result, name,
                                          parameter_list(parameters, &Variable::local), body));
}

std::string c_type(DType dtype) { return codegen::Support().type(dtype, codegen::Lanes::one); }

Variable variable(const std::string& type, const std::string& name, const std::string& note) {
  return {type, name, name, note};
}

std::string parameter_list(const Variables& variables, std::string Variable::* name) {
  std::vector<std::string> parts;
  for (const Variable& variable : variables) parts.push_back(variable.type + variable.*name);
  return parts.empty() ? "void" : codegen::join(parts);
}

std::vector<std::string> locals_of(const Variables& variables) {
  std::vector<std::string> locals;
  for (const Variable& variable : variables) locals.push_back(variable.local);
  return locals;
}

}  // namespace croton::emit
