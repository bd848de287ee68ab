// How the steps that compute are run on a CPU.

#include "cpu/source.hpp"

#include "cpu/product.hpp"
#include "cpu/routine.hpp"
#include "cpu/schedule.hpp"
#include "primitives/all_reduce.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

using ir::Op;
using Home = Buffer::Home;

constexpr int kMostInlineValues = 800;
constexpr int kMostInlinePoints = 16;

class SourceWriter : ProgramWriter {
 public:
  SourceWriter(Plan plan, const std::vector<ir::Symbol>& sizes, Extras extras)
      : ProgramWriter(std::move(plan), sizes, extras, "ct_host", "host") {}

  Source write() {
    write_entry_points(write_steps());
    for (const auto& [name, definition] : unit_.outlined) routines_ += definition;
    return {outline_, unit_.support.text() + routines_ + indented(definitions_)};
  }

 private:
  std::string constant_address(BufferId id) override {
    const std::string type = unit_.element_type(id);
    if (constants_.insert(id).second)
      definitions_ += fmt::format("\nstatic const {} ct_constant{}[] = {{\n{}\n}};\n", type, id,
                                  c_elements(plan_.buffers[id].values));
    return fmt::format("({} *)ct_constant{}", type, id);
  }

  std::string fetch(BufferId id, std::string& /*code*/) override { return "*" + address(id); }

  std::string fetch_printed(const Step& step, std::string& /*code*/) override {
    return address(step.reads[0]);
  }

  std::string write_work(const Step& step, bool in_loop) override {
    if (step.kernel.blocks == Kernel::Blocks::chunks) return write_chunks(step, in_loop);
    if (step.kernel.has_product()) {
      const auto write =
          step.kernel.blocks == Kernel::Blocks::tiles ? write_tiles : write_row_blocks;
      return comment_ + run(write(unit_, step.kernel));
    }
    if (step.is_kernel()) return write_fused(step.kernel, in_loop);
    const ir::Node& node = *step.node;
    switch (node.op) {
      case Op::checked_index: {
        const std::string length = unit_.size(node.get<ir::OneSize>().size);
        if (node.inputs[0].size() == 1) {
          return fmt::format(
              "{{\nconst int64_t given = *{0};\nif (given < -{2} || given >= {2}) {3}*{1} = given "
              "< 0 ? given + {2} : given;\n}}\n",
              address(step.reads[0]), address(step.writes[0]), length,
              failure(node, ErrorCode::index, "given", length));
        }
        return fmt::format(
            "{{\nconst int64_t *given = {};\nconst int64_t bad = {}(given, {}, {}, {});\nif (bad "
            ">= 0) {}}}\n",
            address(step.reads[0]), unit_.support.function("check_indices", int64, Lanes::of64),
            address(step.writes[0]), unit_.size(node.inputs[0].size()), length,
            failure(node, ErrorCode::index, "given[bad]", length));
      }
      case Op::all_reduce:
        return fmt::format("host->all_reduce({}, {}, {}, {}, {}, {});\n", address(step.writes[0]),
                           address(step.reads[0]), unit_.size(node.inputs[0].size()),
                           static_cast<int>(node.types[0].dtype),
                           static_cast<int>(ir::combine_of(node)), node.get<ir::Turn>().number);
      case Op::check:
        return fmt::format("if (!*{}) {}", address(step.reads[0]),
                           failure(node, ErrorCode::assertion, "0", "0"));
      case Op::callback: return write_callback(step);
      default: {
        std::string text;
        for (const RoutineCode& form : write_routine(unit_, step)) {
          if (quoted_.insert(form.function).second) routines_ += form.source;
          if (!form.condition.empty()) text += fmt::format("if ({}) ", form.condition);
          text += run(form.task, form.takes_host);
        }
        return text;
      }
    }
  }

  std::string write_callback(const Step& step) {
    const ir::Node& node = *step.node;
    std::vector<std::string> buffers;
    std::string sizes;
    for (const BufferId id : ir::joined(step.reads, step.writes)) buffers.push_back(address(id));
    for (const ir::Type& type : ir::joined(ir::types_of(node.inputs), node.types)) {
      for (const Size& size : type.shape) sizes += unit_.size(size) + ", ";
    }
    return fmt::format(
        "{{\nvoid *const given[] = {{{}}};\nconst int64_t sizes[] = {{{}0}};\n"
        "if (watch->call(watch->context, {}, given, sizes)) {}}}\n",
        join(buffers), sizes, node.origin.failure, failure(node, ErrorCode::callback, "0", "0"));
  }

  std::string write_chunks(const Step& step, bool in_loop) {
    const auto& [rows, first, count] = step.kernel.chunks;
    const std::string start = write_block(step.bodies[0], in_loop);
    return fmt::format(
        "{0}for ({1} = 0; {1} < {2}; {1} += {3}) {{\n{3} = {4}({2} - {1}, {5});\n{6}}}\n", start,
        unit_.size(first), unit_.size(rows), unit_.size(count),
        unit_.support.function("size_min", int64, Lanes::one), kRowsPerChunk,
        write_block(step.bodies[1], true));
  }

  /// Passing hundreds of small buffers would take as long as the work on them.
  bool finds_own_buffers(const TaskCode& code) const {
    constexpr std::size_t kMostPassed = 48;
    const auto is_fixed = [&](const auto& parameter) {
      const Home home = plan_.buffers[plan_.resolve(parameter.buffer)].home;
      return home == Home::argument || home == Home::constant || home == Home::workspace;
    };
    return code.tasks == 1 && code.before.empty() && code.parameters.size() > kMostPassed &&
           std::ranges::all_of(code.parameters, is_fixed);
  }

  std::string run_on_own_buffers(const TaskCode& code) {
    need_scratch(code.shared_bytes, code.worker_bytes, false);
    return define("kernel", "void",
                  "void *const *buffers, const int64_t *n, char *w, char *scratch",
                  "const int64_t task = 0;\nconst int worker = 0;\n"
                  "(void)buffers, (void)n, (void)w, (void)scratch, (void)task, (void)worker;\n" +
                      declare_pointers(code) + unit_.size.declare(code.sizes) + code.body) +
           "(buffers, n, w, scratch);\n";
  }

  /// Defines the task's function, and gives the code that runs all tasks. One that starts tasks of
  /// its own finds the host after its buffers.
  std::string run(const TaskCode& code, bool takes_host = false) {
    const std::string name = define(
        "kernel", "void", "void *arguments, int64_t task, int worker",
        "void *const *job = (void *const *)arguments;\nconst int64_t *n = (const int64_t "
        "*)job[0];\n"
        "char *scratch = (char *)job[1];\n(void)n, (void)scratch, (void)task, (void)worker;\n" +
            declare_pointers(code, 2) + unit_.size.declare(code.sizes) + code.body);
    std::vector<std::string> job{"n", "scratch"};
    for (const auto& [buffer, is_written] : code.parameters) job.push_back(address(buffer));
    if (takes_host) job.emplace_back("(void *)host");
    need_scratch(code.shared_bytes, code.worker_bytes, takes_host || code.tasks != 1);
    const std::string call =
        code.tasks == 1 ? name + "(job, 0, 0)"
                        : fmt::format("{}(host, {}, job, {})",
                                      unit_.support.function("parallel", int64, Lanes::one), name,
                                      unit_.size(code.tasks));
    return fmt::format("{{\nvoid *job[] = {{{}}};\n{}{};\n}}\n", join(job), code.before, call);
  }

  std::string write_fused(const Kernel& kernel, bool in_loop) {
    const TaskCode code = write_kernel(unit_, kernel, schedule_kernel(plan_, kernel, true));
    // Scalars are written in place, so that a loop's locals can stay in registers.
    const int limit = in_loop ? kMostInlineValues : kMostInlineValues / 10;
    const Size points = ir::product(kernel.stages[0].domain);
    const bool is_tiny = in_loop && kernel.stages.size() == 1 && points.is_static() &&
                         points.value() <= kMostInlinePoints && code.values < limit / 10 &&
                         code.shared_bytes + code.worker_bytes == 0 && code.tasks == 1;
    if (is_tiny || (kernel.stages[0].domain.empty() && code.values < limit)) return in_place(code);
    // Equal kernels share one function, whose own comment names only the first one's lines.
    std::string text = comment_ + (finds_own_buffers(code) ? run_on_own_buffers(code) : run(code));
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
      plan_.buffers.push_back({.dtype = target.dtype, .offset = plan_.workspace_bytes + offset});
      const Kernel total =
          total_of_partials(plan_, statement, static_cast<BufferId>(plan_.buffers.size()) - 1,
                            code.tasks, partial_stride(target));
      text += run(write_kernel(unit_, total, schedule_kernel(plan_, total, false)));
    }
    return text;
  }

  std::string routines_;
  std::set<std::string> quoted_;
  std::set<BufferId> constants_;
};

}  // namespace

Source generate_c(Plan plan, const std::vector<ir::Symbol>& sizes, Extras extras) {
  return SourceWriter(std::move(plan), sizes, extras).write();
}

}  // namespace croton::codegen
