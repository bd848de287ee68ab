// The code around the kernels: buffers' addresses, calls, checks, loops and branches.

#include "cpu/source.hpp"

#include <set>
#include <utility>

#include "control/control.hpp"
#include "cpu/contraction.hpp"
#include "cpu/kernel.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

using Home = Buffer::Home;
using ir::Op;

/// The C compiler's time grows faster than a function's size.
constexpr std::size_t kLongestFunction = 20000;
constexpr std::size_t kLongestInlineBlock = 30000;
constexpr const char* kStepParameters =
    "void *const *buffers, int64_t *n, char *w, char *scratch, const ct_host *host, int64_t "
    "*failure";
constexpr const char* kUnusedParameters =
    "(void)buffers, (void)n, (void)w, (void)scratch, (void)host, (void)failure;\n";

constexpr const char* kEntryPoints = R"(
static void ct_sizes(const int64_t *sizes, int64_t *n) {{
for (int i = 0; i < {parameters}; ++i) n[i] = sizes[i];
{derived}}}

static int64_t ct_workspace_bytes(const int64_t *sizes, int workers) {{
int64_t n[{count}] = {{0}}, scratch = 0;
ct_sizes(sizes, n);
(void)workers;
{scratch}return {fixed} + scratch;
}}

static int ct_run(void *const *buffers, const int64_t *sizes, char *w, const ct_host *host, int64_t *failure) {{
int64_t n[{count}] = {{0}};
ct_sizes(sizes, n);
char *scratch = w ? w + {fixed} : w;
{steps}return 0;
}}
)";

class SourceWriter {
 public:
  SourceWriter(Plan plan, const std::vector<ir::Symbol>& sizes, bool comments)
      : unit_(std::move(plan), sizes),
        plan_(unit_.plan),
        parameters_(sizes.size()),
        comments_(comments) {}

  Source write() {
    const std::string steps = write_entry_steps();
    const std::string fixed = unit_.size(plan_.workspace_bytes);
    std::string scratch;
    for (const std::string& need : scratch_needs_)
      scratch += fmt::format("if (scratch < {0}) scratch = {0};\n", need);
    definitions_ +=
        fmt::format(kEntryPoints, fmt::arg("count", unit_.size.count() + 1),
                    fmt::arg("parameters", parameters_),
                    fmt::arg("derived", unit_.size.definitions()), fmt::arg("fixed", fixed),
                    fmt::arg("scratch", scratch), fmt::arg("steps", kUnusedParameters + steps));
    for (const auto& [name, definition] : unit_.outlined) routines_ += definition;
    return {unit_.support.text() + routines_ + indented(definitions_), kernels_, workspace_needs_};
  }

 private:
  std::string write_entry_steps() {
    std::string calls;
    std::string pending;
    for (const Step& step : plan_.steps) {
      pending += write_step(step, false);
      if (pending.size() < kLongestFunction) continue;
      const std::string name =
          define("steps", "int", kStepParameters,
                 kUnusedParameters + std::exchange(pending, "") + "return 0;\n");
      calls += fmt::format(
          "if ((code = {}(buffers, n, w, scratch, host, failure)) != 0) return code;\n", name);
    }
    return (calls.empty() ? "" : "int code;\n") + calls + pending;
  }

  /// The name of a function with this body. Equal ones are written once.
  std::string define(const char* kind, const char* result, const char* parameters,
                     const std::string& body) {
    const auto [entry, is_new] =
        functions_.try_emplace(body, fmt::format("ct_{}{}", kind, functions_.size()));
    if (is_new)
      definitions_ += fmt::format("\n{}CT_NOINLINE {} {}({}) {{\n{}}}\n", comment_, result,
                                  entry->second, parameters, body);
    return entry->second;
  }

  /// An expression of the buffer's pointer type.
  std::string address(BufferId id) {
    id = plan_.resolve(id);
    const Buffer& buffer = plan_.buffers[id];
    const std::string type = unit_.element_type(id);
    if (buffer.home == Home::argument) return fmt::format("({} *)buffers[{}]", type, buffer.index);
    if (buffer.home == Home::workspace)
      return fmt::format("({} *)(void *)(w + {})", type, unit_.size(buffer.offset));
    if (buffer.home != Home::constant) return fmt::format("b{}", id);
    if (constants_.insert(id).second)
      definitions_ += fmt::format("\nstatic const {} ct_constant{}[] = {{\n{}\n}};\n", type, id,
                                  c_elements(buffer.values));
    return fmt::format("({} *)ct_constant{}", type, id);
  }

  std::string write_step(const Step& step, bool in_loop) {
    comment_ = comments_ ? fmt::format("/* {} */\n", comment_text(origins_of(step))) : "";
    if (step.is_kernel()) {
      ++kernels_;
      return write_fused(step.kernel, in_loop);
    }
    const std::string comment = comment_;
    return comment + write_node(step, in_loop);
  }

  std::string write_node(const Step& step, bool in_loop) {
    const ir::Node& node = *step.node;
    const Shape& sizes = node.attributes.sizes;
    switch (node.op) {
      case Op::contract: ++kernels_; return write_contraction(step);
      case Op::routine:
        ++kernels_;
        if (routine_names_.insert(node.primitive->routine->function(node.inputs[0].dtype()))
                .second) {
          routines_ += node.primitive->routine->source(node.inputs[0].dtype());
        }
        return run(write_routine(unit_, step));
      case Op::checked_index:
        return fmt::format(
            "{{\nconst int64_t *given = {};\nconst int64_t bad = {}(given, {}, {}, {});\nif (bad "
            ">= 0) {}}}\n",
            address(step.reads[0]), unit_.support.function("check_indices", int64, Lanes::of64),
            address(step.writes[0]), unit_.size(node.inputs[0].size()), unit_.size(sizes[0]),
            failure(node, ErrorCode::index, "given[bad]", unit_.size(sizes[0])));
      case Op::require:
        return fmt::format(
            "if ({} {} {}) {}", unit_.size(sizes[0] - sizes[1]),
            ir::relation_of(node) == ir::Relation::equal ? "!=" : ">", 0,
            failure(node, ErrorCode::size, unit_.size(sizes[0]), unit_.size(sizes[1])));
      case Op::check:
        return fmt::format("if (!*{}) {}", address(step.reads[0]),
                           failure(node, ErrorCode::assertion, "0", "0"));
      case Op::measure:
        return fmt::format("{} = *{};\n", unit_.size(sizes[0]), address(step.reads[0]));
      default: return write_control_flow(step, in_loop);
    }
  }

  static std::string failure(const ir::Node& node, ErrorCode code, const std::string& first,
                             const std::string& second) {
    return fmt::format("{{\nfailure[0] = {}, failure[1] = {}, failure[2] = {};\nreturn {};\n}}\n",
                       node.origin.failure, first, second, static_cast<int>(code));
  }

  std::string declare(const TaskCode& code, const std::function<std::string(std::size_t)>& source) {
    std::string text;
    for (std::size_t i = 0; i < code.parameters.size(); ++i) {
      const auto [buffer, is_written] = code.parameters[i];
      text += fmt::format("{}{} *p{} = {};\n", is_written ? "" : "const ",
                          unit_.element_type(buffer), i, source(i));
    }
    return text;
  }

  /// Defines the task's function, and gives the code that runs all tasks.
  std::string run(const TaskCode& code,
                  const std::function<std::string(BufferId)>& other_address = nullptr) {
    const std::string unpack = declare(code, [&](std::size_t i) {
      return fmt::format("({} *)job[{}]", unit_.element_type(code.parameters[i].buffer), i + 2);
    });
    const std::string name = define(
        "kernel", "void", "void *arguments, int64_t task, int worker",
        "void *const *job = (void *const *)arguments;\nconst int64_t *n = (const int64_t "
        "*)job[0];\n"
        "char *scratch = (char *)job[1];\n(void)n, (void)scratch, (void)task, (void)worker;\n" +
            unpack + with_sizes_in_locals(code.body));
    std::vector<std::string> job{"n", "scratch"};
    for (const auto& [buffer, is_written] : code.parameters)
      job.push_back(other_address ? other_address(buffer) : address(buffer));
    need_scratch(code.shared_bytes, code.worker_bytes, code.tasks != 1);
    const std::string call =
        code.tasks == 1 ? name + "(job, 0, 0)"
                        : fmt::format("{}(host, {}, job, {})",
                                      unit_.support.function("parallel", int64, Lanes::one), name,
                                      unit_.size(code.tasks));
    return fmt::format("{{\nvoid *job[] = {{{}}};\n{};\n}}\n", join(job), call);
  }

  void need_scratch(const Size& shared, const Size& per_worker, bool is_parallel) {
    if (shared == 0 && per_worker == 0) return;
    workspace_needs_.push_back(plan_.workspace_bytes + shared + per_worker);
    scratch_needs_.insert(fmt::format("{} + {} * {}", unit_.size(shared),
                                      is_parallel ? "(int64_t)workers" : "1",
                                      unit_.size(per_worker)));
  }

  std::string write_fused(const Kernel& kernel, bool in_loop) {
    const TaskCode code = write_kernel(unit_, kernel, true);
    // Scalars are written in place, so that a loop's locals can stay in registers.
    const std::size_t limit = in_loop ? kLongestInlineBlock : kLongestInlineBlock / 10;
    if (kernel.stages[0].domain.empty() && code.body.size() < limit) {
      return fmt::format(
          "{}{{\n{}{}}}\n", comment_,
          declare(code, [&](std::size_t i) { return address(code.parameters[i].buffer); }),
          code.body);
    }
    std::string text = run(code);
    if (!code.partials.empty()) text += combine_partials(code);
    for (const auto& [statement, terms] : code.fills) {
      const Buffer& buffer = plan_.buffers[statement.buffer];
      text += fmt::format(
          "if ({} == 0) {{\nfor (int64_t i = 0; i < {}; ++i) ({})[i] = {};\n}}\n",
          unit_.size(terms), unit_.size(buffer.elements), address(statement.buffer),
          c_literal(ir::identity_of(stored_combiner(statement, buffer.dtype), buffer.dtype),
                    buffer.dtype));
    }
    return text;
  }

  /// Reduces the tasks' partial results, in order, by kernels of their own.
  std::string combine_partials(const TaskCode& code) {
    std::string text;
    for (const auto& [statement, offset] : code.partials) {
      const Buffer target = plan_.buffers[statement.buffer];
      const auto partials = static_cast<BufferId>(plan_.buffers.size());
      plan_.buffers.push_back({target.dtype, 0, Home::local});
      const bool is_single = target.elements == 1;
      Statement total{.kind = Statement::Kind::reduce,
                      .domain = {code.tasks},
                      .buffer = statement.buffer,
                      .combine = statement.combine};
      Offset source{.strides = {partial_stride(target)}};
      if (!is_single) {
        total.domain.push_back(target.elements);
        total.offset = Offset::of_axis(1);
        source.add(total.offset, 1);
      }
      total.value = plan_.exprs.intern(
          {.kind = Expr::Kind::load, .dtype = target.dtype, .offset = source, .buffer = partials});
      text += run(write_kernel(unit_, {0, {{total.domain, {total}}}}, false),
                  [&, start = offset](BufferId buffer) {
                    return buffer == partials ? "scratch + " + unit_.size(start) : address(buffer);
                  });
    }
    return text;
  }

  std::string write_contraction(const Step& step) {
    const DType dtype = step.node->types[0].dtype;
    const MatrixProduct product = as_matrix_product(step);
    std::vector<std::string> axes;
    std::vector<std::string> counts;
    for (const auto& group : product.groups) {
      counts.push_back(std::to_string(group.size()));
      for (const auto& [extent, strides] : group) {
        axes.push_back(fmt::format("{{{}, {}, {}, {}}}", unit_.size(extent), unit_.size(strides[0]),
                                   unit_.size(strides[1]), unit_.size(strides[2])));
      }
    }
    const auto operand = [&](std::size_t i) {
      return fmt::format("{} + {}", address(step.reads[i]), unit_.size(step.layouts[i].base));
    };
    const Size scratch = product.scratch_bytes(dtype);
    need_scratch(0, scratch, true);
    return fmt::format(
        "{{\nconst ct_axis axes[] = {{{}}};\nconst ct_contraction shape = {{axes, {}, "
        "{}}};\n{}(&shape, {}, {}, {}, scratch, {}, host);\n}}\n",
        join(axes), join(counts), step.node->attributes.scalar == &ir::kMaskedChain ? 3 : 0,
        unit_.support.function("contract", dtype, Lanes::one), operand(product.is_swapped ? 1 : 0),
        operand(product.is_swapped ? 0 : 1), address(step.writes[0]), unit_.size(scratch));
  }

  std::string write_block(const Block& block, bool in_loop) {
    std::string text;
    for (const Step& step : block) text += write_step(step, in_loop);
    return text;
  }

  std::string write_control_flow(const Step& step, bool in_loop) {
    const ir::Node& node = *step.node;
    const std::string counter = fmt::format("step{}", loops_++);
    std::string before;
    std::string rows;
    std::string after;
    for (const BufferId id : step.scoped) {
      const Buffer buffer = plan_.buffers[id];
      if (buffer.home == Home::local)
        before += fmt::format("{0} b{1}[{2}] = {{0}};\n(void)b{1};\n", unit_.element_type(id), id,
                              buffer.elements.value());
      if (buffer.home != Home::row) continue;
      rows += fmt::format("{0} *b{1} = {2} + {3} * {4};\n(void)b{1};\n", unit_.element_type(id), id,
                          address(buffer.index), counter, unit_.size(buffer.elements));
    }
    for (std::size_t i = 0; i < step.carries.size(); ++i) {
      const Buffer carry = plan_.buffers[step.carries[i]];
      for (std::int64_t k = 0; carry.home == Home::local && k < carry.elements.value(); ++k) {
        before +=
            fmt::format("b{0}[{2}] = ({1})[{2}];\n", step.carries[i], address(step.writes[i]), k);
        after +=
            fmt::format("({1})[{2}] = b{0}[{2}];\n", step.carries[i], address(step.writes[i]), k);
      }
    }
    const std::string first = write_block(step.bodies[0], in_loop || node.op != Op::cond);
    std::string text;
    if (node.op == Op::cond) {
      text = fmt::format("if (*{}) {{\n{}}} else {{\n{}}}\n", address(step.reads[0]), first,
                         write_block(step.bodies[1], in_loop));
    } else if (node.op == Op::while_loop) {
      text = fmt::format("for (;;) {{\n{}if (!*{}) break;\n{}}}\n", first, address(step.test),
                         write_block(step.bodies[1], true));
    } else {
      const ir::Loop loop = ir::loop_of(node);
      const std::string length = unit_.size(loop.length);
      const std::string range = loop.reverse
                                    ? fmt::format("{0} = {1} - 1; {0} >= 0; --{0}", counter, length)
                                    : fmt::format("{0} = 0; {0} < {1}; ++{0}", counter, length);
      text = fmt::format("for (int64_t {}) {{\n{}{}}}\n", range, rows, first);
    }
    return "{\n" + before + text + after + "}\n";
  }

  Unit unit_;
  Plan& plan_;
  std::size_t parameters_;
  bool comments_;
  /// For the step being written.
  std::string comment_;
  std::string routines_;
  std::string definitions_;
  std::unordered_map<std::string, std::string> functions_;
  std::set<std::string> routine_names_;
  std::set<BufferId> constants_;
  std::set<std::string> scratch_needs_;
  std::vector<Size> workspace_needs_{plan_.workspace_bytes};
  std::int64_t kernels_ = 0;
  int loops_ = 0;
};

}  // namespace

Source generate_c(Plan plan, const std::vector<ir::Symbol>& sizes, bool comments) {
  return SourceWriter(std::move(plan), sizes, comments).write();
}

std::string origins_of(const Step& step) {
  constexpr std::size_t kMostListed = 8;
  std::vector<std::string> listed;
  const auto note = [&](const ir::Origin& origin) {
    std::string text = origin.operation != nullptr ? origin.operation : "copy";
    if (origin.site.file != nullptr) {
      const std::string_view path = origin.site.file;
      text += fmt::format(" at {}:{}", path.substr(path.rfind('/') + 1), origin.site.line);
    }
    if (listed.size() < kMostListed && !ir::contains(listed, text)) listed.push_back(text);
  };
  if (!step.is_kernel()) note(step.node->origin);
  for (const Stage& stage : step.kernel.stages) {
    for (const Statement& statement : stage.statements) note(statement.origin);
  }
  return join(listed);
}

}  // namespace croton::codegen
