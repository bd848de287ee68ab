#include "c/program.hpp"

#include <utility>

#include "control/control.hpp"
#include "host/interrupt.hpp"
#include "host/watch.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

using Home = Buffer::Home;
using ir::Op;

/// The C compiler's time grows faster than a function's size.
constexpr std::int64_t kMostStatements = 600;

constexpr const char* kWatch = R"(
typedef struct {
const volatile int *stop;
void (*print)(const void *context, int node, const int64_t *shape, const void *values);
void (*mark)(void *context, int kernel);
void *context;
int (*should_stop)(void);
int (*call)(void *context, int node, void *const *buffers, const int64_t *sizes);
} ct_watch;
)";

/// About a millisecond's worth.
constexpr double kLongWork = 1 << 21;

/// Sizes whose product is roughly the number of a step's operations.
Shape work_of(const Step& step) {
  if (step.is_kernel()) {
    return std::ranges::max(step.kernel.stages, {},
                            [](const Stage& stage) { return stage.domain.size(); })
        .domain;
  }
  const ir::Node& node = *step.node;
  return node.op == Op::routine ? ir::joined(node.inputs[0].shape(), {32}) : Shape();
}

constexpr const char* kEntryPoints = R"(
static void ct_sizes(const int64_t *sizes, int64_t *n) {{
for (int i = 0; i < {parameters}; ++i) n[i] = sizes[i];
{derived}}}

static int64_t ct_workspace_bytes(const int64_t *sizes, int workers) {{
int64_t n[{count}] = {{0}}, scratch = 0;
ct_sizes(sizes, n);
(void)workers;
{scratch}return {overflow} ? -1 : {reserved}{fixed} + scratch;
}}

static int ct_run(void *const *buffers, const int64_t *sizes, char *w, const {type} *{services}, const ct_watch *watch, int64_t *failure) {{
int64_t n[{count}] = {{0}};
ct_sizes(sizes, n);
{skip}char *scratch = w ? w + {fixed} : w;
{steps}return 0;
}}
)";

}  // namespace

ProgramWriter::ProgramWriter(Plan plan, const std::vector<ir::Symbol>& sizes, Extras extras,
                             std::string services_type, std::string services)
    : unit_(std::move(plan), sizes),
      plan_(unit_.plan),
      definitions_(kWatch),
      parameters_(sizes),
      extras_(extras),
      services_type_(std::move(services_type)),
      services_(std::move(services)) {}

void ProgramWriter::write_entry_points(const std::string& steps, int reserved) {
  const std::string fixed = unit_.size(plan_.workspace_bytes);
  std::string scratch;
  for (const std::string& need : scratch_needs_)
    scratch += fmt::format("if (scratch < {0}) scratch = {0};\n", need);
  for (Size& need : outline_.workspace_needs) need = need + reserved;
  definitions_ += fmt::format(
      kEntryPoints, fmt::arg("count", unit_.size.count() + 1),
      fmt::arg("parameters", parameters_.size()), fmt::arg("derived", unit_.size.definitions()),
      fmt::arg("fixed", fixed), fmt::arg("overflow", unit_.size.overflow()),
      fmt::arg("reserved", reserved > 0 ? fmt::format("{} + ", reserved) : ""),
      fmt::arg("skip", reserved > 0 ? fmt::format("w += {};\n", reserved) : ""),
      fmt::arg("scratch", scratch), fmt::arg("type", services_type_),
      fmt::arg("services", services_), fmt::arg("steps", steps));
}

std::string ProgramWriter::write_steps(const std::string& first) {
  const std::string start = fmt::format(
      "int code = 0;\n(void)code, (void)buffers, (void)n, (void)w, (void)scratch, (void){}, "
      "(void)watch, (void)failure;\n",
      services_);
  const std::string parameters = fmt::format(
      "void *const *buffers, int64_t *n, char *w, char *scratch, const {} *{}, const ct_watch "
      "*watch, int64_t *failure",
      services_type_, services_);
  std::string calls;
  std::string pending = first;
  for (const Step& step : plan_.steps) {
    pending += write_step(step, false);
    pending += write_after(step);
    if (statements_ < kMostStatements) continue;
    statements_ = 0;
    calls += fmt::format(
        "if ((code = {}(buffers, n, w, scratch, {}, watch, failure)) != 0) return code;\n",
        define("steps", "int", parameters, start + std::exchange(pending, "") + "return 0;\n"),
        services_);
  }
  return start + calls + pending;
}

std::string ProgramWriter::define(const char* kind, const char* result,
                                  const std::string& parameters, const std::string& body) {
  const auto [entry, is_new] =
      functions_.try_emplace(body, fmt::format("ct_{}{}", kind, functions_.size()));
  if (is_new)
    definitions_ += fmt::format("\n{}CT_NOINLINE {} {}({}) {{\n{}}}\n", comment_, result,
                                entry->second, parameters, body);
  return entry->second;
}

std::string ProgramWriter::address(BufferId id) {
  id = plan_.resolve(id);
  const Buffer& buffer = plan_.buffers[id];
  const std::string type = unit_.element_type(id);
  if (buffer.home == Home::argument) return fmt::format("({} *)buffers[{}]", type, buffer.index);
  if (buffer.home == Home::workspace)
    return fmt::format("({} *)(void *)(w + {})", type, unit_.size(buffer.offset));
  return buffer.home == Home::constant ? constant_address(id) : fmt::format("b{}", id);
}

std::string ProgramWriter::declare_pointers(const Pointers& pointers,
                                            std::optional<int> first_in_job) {
  std::string text;
  for (std::size_t i = 0; i < pointers.parameters.size(); ++i) {
    const auto [buffer, is_written] = pointers.parameters[i];
    const std::string type = unit_.element_type(buffer);
    text += fmt::format(
        "{}{} *p{} = {};\n", is_written ? "" : "const ", type, i,
        first_in_job ? fmt::format("({} *)job[{}]", type, *first_in_job + i) : address(buffer));
  }
  return text;
}

std::string ProgramWriter::in_place(const TaskCode& code) {
  statements_ += code.values;
  return fmt::format("{}{{\n{}{}{}}}\n", comment_, declare_pointers(code),
                     unit_.size.declare(code.sizes), code.body);
}

void ProgramWriter::need_scratch(const Size& shared, const Size& per_worker, bool is_parallel) {
  if (shared == 0 && per_worker == 0) return;
  outline_.workspace_needs.push_back(plan_.workspace_bytes + shared + per_worker);
  scratch_needs_.insert(fmt::format("{} + {} * {}", unit_.size(shared),
                                    is_parallel ? "(int64_t)workers" : "1",
                                    unit_.size(per_worker)));
}

std::string ProgramWriter::failure(const ir::Node& node, ErrorCode code, const std::string& first,
                                   const std::string& second) {
  return fmt::format("{{\nfailure[0] = {}, failure[1] = {}, failure[2] = {};\nreturn {};\n}}\n",
                     node.origin.failure, first, second, static_cast<int>(code));
}

std::string ProgramWriter::write_block(const Block& block, bool in_loop) {
  std::string text;
  for (const Step& step : block) text += write_step(step, in_loop);
  return text;
}

std::string ProgramWriter::write_step(const Step& step, bool in_loop) {
  runtime::stop_if_interrupted();
  statements_ += 2 + std::ssize(step.reads) + std::ssize(step.writes);
  // A loop of tiny steps is marked as a whole, since the marks would take longer than they do.
  const bool is_whole =
      step.is_kernel() || !ir::is_control_flow(step.node->op) || runs_in_one_thread(step);
  if (!extras_.marks || !is_whole) {
    const std::string stop = write_stop(step);
    return stop + write_unmarked(step, in_loop);
  }
  outline_.marked.push_back(summary_of(plan_, step));
  const std::string mark =
      fmt::format("watch->mark(watch->context, {});\n", outline_.marked.size() - 1);
  extras_.marks = false;
  const std::string text = write_unmarked(step, in_loop);
  extras_.marks = true;
  return mark + text;
}

// A call may give up before a long kernel, and after the last before it begins to update shared
// values. The first question also sets the watch up. A GPU's host only queues its kernels.
std::string ProgramWriter::write_stop(const Step& step) {
  if (!extras_.stops || plan_.target == Target::gpu || has_changed_state_) return "";
  has_changed_state_ = std::ranges::any_of(
      step.writes, [&](BufferId id) { return plan_.resolve(id) < plan_.first_output; });
  double known = 1;
  std::string unknown;
  for (const Size& size : work_of(step)) {
    if (size.is_static()) known *= static_cast<double>(size.value());
    if (!size.is_static()) unknown += " * " + unit_.size(size);
  }
  std::string is_long = known >= kLongWork ? "1" : "";
  if (!unknown.empty()) is_long = fmt::format("{:.1f}{} >= {:.1f}", known, unknown, kLongWork);
  if (!is_long.empty())
    was_long_ = has_changed_state_ && !was_long_.empty()
                    ? fmt::format("({} || {})", was_long_, is_long)
                    : is_long;
  if (is_long.empty() && (!has_changed_state_ || was_long_.empty())) return "";
  return fmt::format("if ({} && watch->should_stop()) return {};\n", was_long_,
                     static_cast<int>(ErrorCode::interrupted));
}

std::string ProgramWriter::write_print(const Step& step) {
  std::vector<std::string> sizes;
  for (const Size& size : step.node->inputs[0].shape()) sizes.push_back(unit_.size(size));
  std::string code =
      fmt::format("const int64_t shape[] = {{{}}};\n", sizes.empty() ? "0" : join(sizes));
  const std::string values = fetch_printed(step, code);
  return fmt::format("if (watch->print) {{\n{}watch->print(watch->context, {}, shape, {});\n}}\n",
                     code, step.node->origin.failure, values);
}

std::string ProgramWriter::write_measure(const Step& step) {
  const ir::Node& node = *step.node;
  const std::string size = unit_.size(node.get<ir::OneSize>().size);
  std::string code;
  const std::string value = fetch(step.reads[0], code);
  code += fmt::format("{} = {};\n", size, value);
  const ir::Symbol* room = ir::room_of(node);
  if (room == nullptr) return code;
  const auto number = std::ranges::find(parameters_, *room) -
                      std::ranges::find(parameters_, true, &ir::Symbol::is_room);
  return code +
         fmt::format(
             "if ({0} < 0) {1}if (failure[{2}] < {0}) failure[{2}] = {0};\nif ({0} > {3}) {4}",
             size, failure(node, ErrorCode::size, size, "0"), runtime::kFailureElements + number,
             unit_.size(ir::size_of(*room)),
             failure(node, ErrorCode::room, size, std::to_string(number)));
}

std::string ProgramWriter::write_unmarked(const Step& step, bool in_loop) {
  comment_ =
      extras_.comments ? fmt::format("/* {} */\n", comment_text(origins_of(plan_, step))) : "";
  if (step.is_kernel()) {
    ++outline_.kernels;
    return write_work(step, in_loop);
  }
  std::string text = comment_;
  const ir::Node& node = *step.node;
  if (node.op == Op::barrier) return text;
  if (node.op == Op::require) {
    const auto& [left, relation, right, message] = node.get<ir::Requirement>();
    return text + fmt::format("if ({} {} 0) {}", unit_.size(left - right),
                              relation == ir::Relation::equal ? "!=" : ">",
                              failure(node, ErrorCode::size, unit_.size(left), unit_.size(right)));
  }
  if (node.op == Op::print) return text + write_print(step);
  if (node.op == Op::measure) return text + write_measure(step);
  if (node.op == Op::routine || node.op == Op::library) ++outline_.kernels;
  return text + (ir::is_control_flow(node.op) ? write_control_flow(step, in_loop)
                                              : write_work(step, in_loop));
}

std::string ProgramWriter::write_control_flow(const Step& step, bool in_loop) {
  const std::string counter = fmt::format("step{}", loops_++);
  std::string before = extras_.stops && is_interruptible(step, plan_.target)
                           ? "const volatile int *const stop = watch->stop;\n"
                           : "";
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
      const std::string kept = address(step.writes[i]);
      before += fmt::format("b{0}[{2}] = ({1})[{2}];\n", step.carries[i], kept, k);
      after += fmt::format("({1})[{2}] = b{0}[{2}];\n", step.carries[i], kept, k);
    }
  }
  return "{\n" + before + write_loop_or_branch(step, in_loop, counter, rows) + after + "}\n";
}

std::string ProgramWriter::write_loop_or_branch(const Step& step, bool in_loop,
                                                const std::string& counter,
                                                const std::string& rows) {
  const ir::Node& node = *step.node;
  std::string first = write_block(step.bodies[0], in_loop || node.op != Op::cond);
  if (node.op == Op::cond) {
    std::string before;
    const std::string test = fetch(step.reads[0], before);
    return fmt::format("{}if ({}) {{\n{}}} else {{\n{}}}\n", before, test, first,
                       write_block(step.bodies[1], in_loop));
  }
  if (extras_.stops && is_interruptible(step, plan_.target)) {
    outline_.can_stop = true;
    first.insert(0,
                 fmt::format("if (*stop) return {};\n", static_cast<int>(ErrorCode::interrupted)));
  }
  if (node.op == Op::while_loop) {
    const std::string test = fetch(step.test, first);
    return fmt::format("for (;;) {{\n{}if (!{}) break;\n{}}}\n", first, test,
                       write_block(step.bodies[1], true));
  }
  const ir::Loop loop = ir::loop_of(node);
  const std::string length = unit_.size(loop.length);
  const std::string range = loop.reverse
                                ? fmt::format("{0} = {1} - 1; {0} >= 0; --{0}", counter, length)
                                : fmt::format("{0} = 0; {0} < {1}; ++{0}", counter, length);
  return fmt::format("for (int64_t {}) {{\n{}{}}}\n", range, rows, first);
}

}  // namespace croton::codegen
