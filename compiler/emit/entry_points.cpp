#include "c/text.hpp"
#include "emit/parts.hpp"
#include "host/watch.hpp"
#include "ir/build.hpp"

namespace croton::emit {
namespace {

using codegen::join;

/// The most that aligning the workspace can skip.
std::int64_t slack_of(const Interface& interface) { return interface.is_cuda() ? 255 : 63; }

constexpr const char* kCheckedProduct = R"(
/* The bytes of an array with one more axis, or -1 if no memory could hold it. */
static int64_t ct_grow(int64_t bytes, int64_t size) {
const int64_t most = sizeof(void *) < 8 ? (int64_t)PTRDIFF_MAX : (int64_t)1 << 48;
if (bytes < 0 || size < 0 || size > most / bytes) return -1;
return size == 0 ? bytes : bytes * size;
}
)";

constexpr const char* kThreadTypes = R"(
typedef void (*{0}_task)(void *job, int64_t task, int worker);

/* parallel_for must call run(job, task, worker) once for every task in [0, tasks), and return when
 * all have finished. `worker` is in [0, workers), and differs between tasks that run at once. */
typedef struct {0}_threads {{
  void (*parallel_for)(void *context, {0}_task run, void *job, int64_t tasks);
  void *context;
  int workers;
}} {0}_threads;
)";

constexpr const char* kCall = R"(
static int ct_call({parameters}) {{
{sizes}void *const buffers[] = {{{buffers}}};
const int64_t room = ct_room(n, host ? host->workers : 1);
int64_t failure[{failures}] = {{0}}, nothing = 0;
char *aligned = (char *)&nothing;
{unused}if (room < 0 || (room > 0 && !workspace)) return 1;
if (room > 0) aligned = (char *)workspace + ((0 - (uintptr_t)workspace) & {slack});
const int code = ct_run(buffers, n, aligned, host, {watch}, failure);
{grow}return code;
}}
)";

constexpr const char* kCudaCall = R"(
static int ct_call({parameters}) {{
{sizes}{unused}if (ct_room(n, 1) < 0 || !workspace) return 1;
int failed = !context;
void *const buffers[] = {{{buffers}}};
const ct_device device = {{context, ct_locate(&ct_constants, &failed), ct_serve_launch, ct_serve_read, ct_serve_post, ct_serve_library}};
if (failed) return CT_DEVICE_FAILED;
char *aligned = (char *)workspace + ((0 - (uintptr_t)workspace) & {slack});
int64_t failure[{failures}] = {{0}};
const int code = ct_run(buffers, n, aligned, &device, {watch}, failure);
{grow}return code != 0 ? code : ct_finish(aligned, &device, failure);
}}
)";

constexpr const char* kGrowRoom = R"(if (code == 6) {
int64_t *tried = rooms + failure[2];
*tried = *tried + *tried / 2 > failure[1] ? *tried + *tried / 2 : failure[1];
}
)";

Variable context_of(const Interface& interface) {
  return variable(interface.name + "_context *", "context",
                  "on the host: the stream and the libraries' handles");
}

/// Each condition is safe to evaluate once those before it are false.
std::vector<std::string> refusals(const Interface& interface) {
  const ir::Program& program = interface.program;
  std::vector<std::string> conditions;
  const auto refuse = [&](const std::string& condition) {
    if (!ir::contains(conditions, condition)) conditions.push_back(condition);
  };
  const auto refuse_oversized = [&](const Tensor& array) {
    std::string bytes = std::to_string(itemsize(array.dtype()));
    bool varies = false;
    for (const Size& size : array.shape()) {
      const Size bound = ir::upper_bound(size);
      varies = varies || !bound.is_static();
      bytes = fmt::format("ct_grow({}, {})", bytes, interface.expression(bound));
    }
    if (varies) refuse(bytes + " < 0");
  };
  for (std::size_t i = 0; i < program.sizes.size() + program.rooms.size(); ++i)
    refuse(fmt::format("ct_grow(1, n[{}]) < 0", i));
  for (const Tensor& input : program.declared) refuse_oversized(input);
  for (const ir::NodePtr& requirement : program.requirements) {
    const Shape& sides = ir::sizes_of(*requirement);
    const bool equal = requirement->get<ir::Requirement>().relation == ir::Relation::equal;
    refuse(interface.expression(sides[0] - sides[1]) + (equal ? " != 0" : " > 0"));
  }
  for (const Tensor& output : ir::part(program.graph.outputs, 0, program.outputs))
    refuse_oversized(output);
  return conditions;
}

std::string room_function(const Interface& interface) {
  std::string checks;
  for (const std::string& condition : refusals(interface))
    checks += fmt::format("if ({}) return -1;\n", condition);
  return (interface.sizes.empty() ? "" : kCheckedProduct) + fmt::format(R"(
/* The bytes of a workspace of any alignment, or -1 if the sizes are refused. */
static int64_t ct_room(const int64_t *n, int workers) {{
if (workers < 1) return -1;
{0}const int64_t bytes = ct_workspace_bytes(n, workers);
if (bytes < 0 || bytes > PTRDIFF_MAX - {1}) return -1;
return bytes == 0 ? 0 : bytes + {1};
}}
)",
                                                                        checks,
                                                                        slack_of(interface));
}

std::string size_array(const Interface& interface) {
  std::vector<std::string> values =
      ir::part(locals_of(interface.sizes), 0, interface.program.sizes.size());
  for (std::size_t i = 0; i < interface.program.rooms.size(); ++i)
    values.push_back(fmt::format("rooms[{}]", i));
  return fmt::format("const int64_t n[] = {{{}}};\n", values.empty() ? "0" : join(values));
}

std::string call_function(const Interface& interface, const Data& data, const std::string& watch) {
  std::vector<std::string> buffers = ir::joined(
      ir::joined(locals_of(interface.inputs), locals_of(interface.members)),
      ir::joined(ir::part(data.addresses, interface.members.size()), locals_of(interface.results)));
  for (std::string& buffer : buffers) buffer.insert(0, "(void *)");
  const Variable services =
      interface.is_cuda() ? context_of(interface) : variable("const ct_host *", "host");
  return fmt::format(
      fmt::runtime(interface.is_cuda() ? kCudaCall : kCall),
      fmt::arg("parameters",
               parameter_list(ir::joined(interface.arguments(),
                                         Variables{variable("void *", "workspace"), services}),
                              &Variable::local)),
      fmt::arg("failures", runtime::kFailureElements + interface.program.rooms.size()),
      fmt::arg("grow", interface.program.rooms.empty() ? "" : kGrowRoom),
      fmt::arg("sizes", size_array(interface)), fmt::arg("watch", watch),
      fmt::arg("buffers", buffers.empty() ? "NULL" : join(buffers)),
      fmt::arg("unused", interface.weights.empty() ? "" : "(void)weights;\n"),
      fmt::arg("slack", slack_of(interface)));
}

/// Sets `member` to the bytes at `address`, or to zeros without one.
std::string fill(const Interface& interface, const std::string& member,
                 const std::string& address) {
  const char* text =
      address.empty() ? "memset({0}, 0, sizeof {0});\n" : "memcpy({0}, {1}, sizeof {0});\n";
  if (interface.is_cuda()) {
    text = address.empty() ? "if (cudaMemset({0}, 0, sizeof {0}) != cudaSuccess) failed = 1;\n"
                           : "if (cudaMemcpy({0}, {1}, sizeof {0}, cudaMemcpyDefault) != "
                             "cudaSuccess) failed = 1;\n";
  }
  return fmt::format(fmt::runtime(text), member, address);
}

void add_state(const Interface& interface, const Data& data, Code& code) {
  std::string members;
  std::string body;
  for (std::size_t i = 0; i < interface.members.size(); ++i) {
    const Variable& member = interface.members[i];
    members += fmt::format("  {}{}[{}]; /* {} */\n", member.type, member.name,
                           std::max<std::int64_t>(data.values[i].size(), 1), member.note);
    body += fill(interface, member.local, data.values[i].size() == 0 ? "" : data.addresses[i]);
  }
  std::string comment = "Sets the state to the values that it had when this code was emitted.";
  if (interface.is_cuda()) {
    comment +=
        "\n * The state is on the device. Waits for the copies, and gives 0, or 4 if the device "
        "fails.";
    body = "int failed = 0;\n" + body +
           "return failed || cudaStreamSynchronize(0) != cudaSuccess ? CT_DEVICE_FAILED : 0;\n";
  }
  const std::string type = interface.name + "_state";
  code.header += fmt::format(
      "\n/* The values that calls update. */\ntypedef struct {0} {{\n{1}}} {0};\n", type, members);
  code.add_function(comment, interface.is_cuda() ? "int " : "void ", interface.entry("_state_init"),
                    ir::joined(interface.weights, Variables{variable(type + " *", "state")}),
                    (interface.weights.empty() ? "" : "(void)weights;\n") + body);
}

void add_workspace_bytes(const Interface& interface, bool parallel, Code& code) {
  Variables parameters = interface.sizes;
  if (parallel) parameters.push_back(variable("int ", "workers"));
  code.add_function(
      fmt::format("The temporary memory of one call{}.{}", parallel ? " on that many threads" : "",
                  parameters.empty() ? "" : " It is 0 for arguments that the call refuses."),
      "size_t ", interface.name + (parallel ? "_parallel" : "") + "_workspace_bytes", parameters,
      fmt::format("{}const int64_t room = ct_room(n, {});\nreturn room < 0 ? 0 : (size_t)room;\n",
                  size_array(interface), parallel ? "workers" : "1"));
}

void add_capacities(const Interface& interface, Code& code) {
  for (std::size_t i = 0; i < interface.program.outputs; ++i) {
    Shape shape = interface.program.graph.outputs[i].shape();
    if (!ir::depends_on_data(shape)) continue;
    for (Size& size : shape) size = ir::upper_bound(size);
    const std::string& output = interface.results[i].name;
    code.add_function(fmt::format("The most elements that {} can have.", output), "size_t ",
                      fmt::format("{}_{}_capacity", interface.name, output), interface.sizes,
                      fmt::format("{}return ct_room(n, 1) < 0 ? 0 : (size_t){};\n",
                                  size_array(interface), interface.expression(ir::product(shape))));
  }
}

std::string documentation(const Interface& interface, const Variables& parameters) {
  std::size_t width = 0;
  for (const Variable& parameter : parameters) width = std::max(width, parameter.name.size());
  std::string text =
      "Arrays are dense, row-major and naturally aligned. Outputs overlap nothing.\n *\n";
  if (interface.is_cuda()) {
    text +=
        " * Every pointer but the context is the current device's. The work is queued on the "
        "stream,\n"
        " * and the call waits only where it needs a value from the device or must check one.\n "
        "*\n";
  }
  for (const Variable& parameter : parameters)
    text += fmt::format(" *   {:{}}  {}\n", parameter.name, width, parameter.note);
  std::vector<std::string> relations;
  for (const ir::NodePtr& requirement : interface.program.requirements) {
    const Shape& sides = ir::sizes_of(*requirement);
    const std::string relation = fmt::format(
        " * Needs {} {} {}.\n", interface.describe(sides[0]),
        requirement->get<ir::Requirement>().relation == ir::Relation::equal ? "==" : "<=",
        interface.describe(sides[1]));
    if (!ir::contains(relations, relation)) relations.push_back(relation);
  }
  return text + " *\n" + join(relations, "") +
         " * Returns 0, or an error code, after which the outputs are undefined:\n"
         " *   1  a size is negative, too large or at odds with another, or the workspace is "
         "missing\n"
         " *   2  an index is out of range\n"
         " *   3  an assertion failed\n" +
         (interface.is_cuda() ? " *   4  the context is missing, or CUDA or a library failed\n"
                              : "") +
         (interface.program.rooms.empty() ? ""
                                          : " *   6  a room was too small, and has been raised: "
                                            "get the memory for it, and call again\n");
}

}  // namespace

std::int64_t stated_workspace(const Interface& interface, const codegen::Source& core,
                              const ir::SizeMap& sizes) {
  std::int64_t bytes = 0;
  for (const Size& need : core.workspace_needs) bytes = std::max(bytes, ir::value_of(need, sizes));
  return bytes == 0 ? 0 : bytes + slack_of(interface);
}

void add_entry_points(const Interface& interface, const Data& data, const codegen::Source& core,
                      Code& code) {
  const std::string& name = interface.name;
  const std::string watch = add_printing(interface, code);
  code.source +=
      codegen::indented(room_function(interface) + call_function(interface, data, watch));
  if (!interface.members.empty()) add_state(interface, data, code);
  if (!interface.program.rooms.empty())
    code.header +=
        fmt::format("\n#define {} {}\n", interface.macro("ROOMS"), interface.program.rooms.size());
  add_workspace_bytes(interface, false, code);
  if (interface.sizes.empty()) {
    code.header += fmt::format("#define {} {}\n", interface.macro("WORKSPACE_BYTES"),
                               stated_workspace(interface, core, {}));
  }
  add_capacities(interface, code);

  Variables parameters = interface.arguments();
  parameters.push_back(variable(
      "void *", "workspace",
      fmt::format("{}_workspace_bytes() bytes of any alignment; may be null if that is 0", name)));
  if (interface.is_cuda()) parameters.push_back(context_of(interface));
  const std::string arguments = join(locals_of(parameters));
  code.add_function(
      documentation(interface, parameters), "int ", interface.entry(""), parameters,
      fmt::format("return ct_call({}{});\n", arguments, interface.is_cuda() ? "" : ", NULL"));
  if (!interface.options.parallel) return;

  code.header += fmt::format(kThreadTypes, name);
  add_workspace_bytes(interface, true, code);
  parameters.push_back(variable("const " + name + "_threads *", "threads"));
  code.add_function(fmt::format("The same results, bit for bit, with {}_parallel_workspace_bytes() "
                                "of workspace.\n * Null `threads` mean the calling thread alone.",
                                name),
                    "int ", interface.entry("_parallel"), parameters,
                    fmt::format("if (!threads) return ct_call({0}, NULL);\nconst ct_host host = "
                                "{{threads->parallel_for, threads->context, "
                                "threads->workers, NULL}};\nreturn ct_call({0}, &host);\n",
                                arguments));
}

}  // namespace croton::emit
