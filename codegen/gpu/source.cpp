// How the steps that compute are run on a GPU: launches and library calls, made by C on the host.

#include "gpu/source.hpp"

#include <cstring>
#include <ranges>
#include <utility>

#include "c/kernel.hpp"
#include "c/program.hpp"
#include "croton/type_info.hpp"
#include "gpu/attention.hpp"
#include "gpu/fuse_attention.hpp"
#include "gpu/launch.hpp"
#include "gpu/matrix_product.hpp"
#include "gpu/select_library_calls.hpp"
#include "primitives/printing.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

using Home = Buffer::Home;
using ir::Op;

constexpr struct {
  const char* name;
  const char* text;
} kServices[] = {
#include "gpu_services.inc"
};

/// The workspace begins with the first error that a kernel found, as its code, its node and two
/// values, and then with the gate: the number of the last library call that must be done again.
constexpr int kReservedBytes = 256;
constexpr int kGateOffset = 64;

constexpr const char* kHostHelpers = R"(
CT_NOINLINE int ct_launch(const ct_device *device, int kernel, int64_t blocks, int threads, const int64_t *arguments, int count) {{
return blocks > 0 ? device->launch(device->context, kernel, blocks, threads, arguments, count) : 0;
}}

static int ct_finish(char *w, const ct_device *device, int64_t *failure) {{
int64_t found[4] = {{0}};
if ({} && device->read(device->context, found, w, sizeof found) != 0) return CT_DEVICE_FAILED;
for (int i = 0; i < 3; ++i) failure[i] = found[i + 1];
return (int)found[0];
}}
)";

/// The last step in which a kernel may find an error, or null.
const Step* last_to_fail(const Block& block) {
  for (const Step& step : std::views::reverse(block)) {
    const bool checks =
        !step.is_kernel() && (step.node->op == Op::checked_index || step.node->op == Op::check);
    if (checks || std::ranges::any_of(step.bodies, last_to_fail)) return &step;
  }
  return nullptr;
}

/// A library lets NaN beat a masked zero. So such a result is searched, and generated kernels may
/// redo it.
Doubt doubt_about(const Plan& plan, const Step& step) {
  if (step.is_kernel()) return is_masked_product(plan, step) ? Doubt::nan : Doubt::none;
  return step.node->op == Op::library ? step.node->get<LibraryCall>().doubt : Doubt::none;
}

bool has_gates(const Plan& plan, const Block& block) {
  const auto in_body = [&](const Block& body) { return has_gates(plan, body); };
  return std::ranges::any_of(block, [&](const Step& step) {
    return doubt_about(plan, step) != Doubt::none || std::ranges::any_of(step.bodies, in_body);
  });
}

/// In a convolution's result or its input's gradient, a NaN or an infinity among the activations
/// spoils all channels of some place, and one among the weights some places of all items.
std::vector<Sample> samples_of(const Step& call) {
  const BufferId result = call.writes[0];
  const Shape& shape = call.node->types[0].shape;
  const std::optional<int> axis = mixed_channel_axis(*call.node);
  if (!axis) return {{result, {{ir::product(shape), 1}}}};
  const Size after = ir::product(ir::part(shape, *axis + 1));
  return {{result, {{ir::product(ir::part(shape, 1)), 1}}},
          {result, {{ir::product(ir::part(shape, 0, *axis)), shape[*axis] * after}, {after, 1}}}};
}

void list_scoped(const Step& step, std::set<BufferId>& scoped) {
  scoped.insert(step.scoped.begin(), step.scoped.end());
  for (const Block& body : step.bodies) {
    for (const Step& inner : body) list_scoped(inner, scoped);
  }
}

class GpuWriter : ProgramWriter {
 public:
  GpuWriter(Plan plan, const std::vector<ir::Symbol>& sizes, const GpuOptions& options)
      : ProgramWriter(std::move(plan), sizes, options.extras, "ct_device", "device"),
        options_(options),
        last_to_fail_(last_to_fail(plan_.steps)),
        error_(reserved(0)),
        gate_(reserved(kGateOffset)) {}

  GpuSource write() {
    Support host;
    for (const char* name : {"size_quotient", "size_max", "size_product"}) {
      host.function(name, int64, Lanes::one);
      unit_.support.function(name, int64, Lanes::one);
    }
    std::string start;
    if (can_fail_ || has_gates(plan_, plan_.steps)) {
      Launch clear{.threads = 1};
      clear.body = clear.pointer(error_, true) + "[0] = 0;\n";
      clear.body += clear.pointer(gate_, true) + "[0] = 0;\n";
      start = launch(clear);
    }
    if (can_fail_) stop_ = error_;
    write_entry_points(write_steps(start), kReservedBytes);
    std::string device = unit_.support.text();
    for (const auto& [name, definition] : unit_.outlined) device += definition;
    device += fmt::format(
        "\nextern \"C\" {{\n__device__ __align__(16) uint64_t ct_constants[] = {{\n{}\n}};\n}}\n",
        c_elements(Array::from(constants_)));
    return {outline_,
            device + indented(kernel_definitions_),
            "#ifndef CT_KERNELS\n" + host.text() + "#endif\n" + kServices[0].text +
                indented(fmt::format(kHostHelpers, can_fail_ ? 1 : 0) + definitions_),
            static_cast<int>(kernel_numbers_.size()),
            reads_back_ || options_.extras.marks,
            uses_cublas_,
            uses_cudnn_};
  }

 private:
  /// A loop or a branch that is being written as one thread's code.
  struct Inlined {
    std::set<BufferId> scoped;
    Launch launch;
  };

  BufferId reserved(int offset) {
    plan_.buffers.push_back({.dtype = int64, .offset = offset - kReservedBytes});
    return static_cast<BufferId>(plan_.buffers.size()) - 1;
  }

  std::string address(BufferId id) override {
    if (!inlined_) return ProgramWriter::address(id);
    id = plan_.resolve(id);
    if (!inlined_->scoped.contains(id)) inlined_->launch.pointer(id, true);
    return fmt::format("b{}", id);
  }

  std::string constant_address(BufferId id) override {
    const auto [entry, is_new] = constant_offsets_.emplace(id, constants_.size() * 8);
    const Array& values = plan_.buffers[id].values;
    if (is_new && values.size() > 0) {
      constants_.resize(constants_.size() + (values.nbytes() + 15) / 16 * 2);
      std::memcpy(&constants_[entry->second / 8], values.data(), values.nbytes());
    }
    return fmt::format("({} *)(void *)(device->constants + {})", unit_.element_type(id),
                       entry->second);
  }

  std::string fetch(BufferId id, std::string& code) override {
    return inlined_ ? "*" + address(id) : read_back(id, 1, "1", code) + "[0]";
  }

  std::string fetch_printed(const Step& step, std::string& code) override {
    const Size count = minimum(step.node->inputs[0].size(), ir::kMostPrinted);
    return read_back(step.reads[0], ir::kMostPrinted, unit_.size(count), code);
  }

  /// The name of an array on the host, of `room` elements, with the buffer's first `count`.
  std::string read_back(BufferId id, std::int64_t room, const std::string& count,
                        std::string& code) {
    reads_back_ = true;
    std::string name = fmt::format("fetched{}", fetched_++);
    // After an error, kernels write nothing.
    code += fmt::format(
        "{0} {1}[{4}] = {{0}};\nif ((code = ct_finish(w - {2}, device, failure)) != 0) return "
        "code;\n"
        "if ((code = device->read(device->context, {1}, {3}, {5} * sizeof *{1})) != 0) return "
        "code;\n",
        unit_.element_type(id), name, kReservedBytes, address(id), room, count);
    return name;
  }

  /// The host then learns of an error while the rest of the call runs.
  std::string write_after(const Step& step) override {
    if (&step != last_to_fail_) return "";
    return fmt::format(
        "if ((code = device->post(device->context, w - {}, 4 * sizeof(int64_t))) != 0) return "
        "code;\n",
        kReservedBytes);
  }

  std::string write_control_flow(const Step& step, bool in_loop) override {
    if (inlined_ || !runs_in_one_thread(step))
      return ProgramWriter::write_control_flow(step, in_loop);
    const std::string comment = comment_;
    const std::int64_t kernels = outline_.kernels;
    list_scoped(step, inlined_.emplace().scoped);
    std::string body;
    const std::vector<std::size_t> sizes =
        sizes_used_by([&] { body = ProgramWriter::write_control_flow(step, true); });
    Launch whole = std::exchange(inlined_, std::nullopt)->launch;
    for (std::size_t i = 0; i < whole.parameters.size(); ++i) {
      const BufferId id = whole.parameters[i].buffer;
      whole.body += fmt::format("{} *b{} = p{};\n", unit_.element_type(id), id, i);
    }
    whole.body += body;
    whole.threads = 1;
    whole.sizes = sizes;
    comment_ = comment;
    outline_.kernels = kernels + 1;
    return launch(whole);
  }

  std::string write_work(const Step& step, bool in_loop) override {
    if (inlined_)
      return in_place(write_kernel(unit_, step.kernel, serial_schedule(plan_, step.kernel)));
    if (step.kernel.has_product()) return write_contraction(step);
    if (step.is_bundle()) {
      return run([&](Launches& all) {
        for (const Step& member : step.bodies[0]) add_kernel(all, member.kernel);
        all.join_from(0);
      });
    }
    if (step.is_kernel()) return run([&](Launches& all) { add_kernel(all, step.kernel); });
    switch (step.node->op) {
      case Op::library: {
        if (is_attention(*step.node)) return write_attention(step);
        std::vector<std::string> operands;
        for (const BufferId id : ir::joined(step.reads, step.writes))
          operands.push_back(address(id));
        return call_library(step, library_call(step.node->get<LibraryCall>().arguments, operands),
                            samples_of(step), [&] { return write_block(step.bodies[0], in_loop); });
      }
      case Op::checked_index:
      case Op::check: return launch_over([&](Launch& code) { return write_check(step, code); });
      case Op::routine: return run([&](Launches& all) { add_routine(all, step); });
      default: throw DeviceError(fmt::format("{} cannot run on a GPU", origins_of(plan_, step)));
    }
  }

  /// Has `write` spell sizes as a kernel's parameters, and lists them.
  std::vector<std::size_t> sizes_used_by(const std::function<void()>& write) {
    std::vector<std::size_t> sizes;
    const SizeNames::AsVariables as_parameters(unit_.size, sizes);
    write();
    return sizes;
  }

  std::string run(const std::function<void(Launches&)>& add) {
    Launches launches{unit_, options_.deterministic, options_.has_aligned_arguments,
                      is_gated_ ? kBusyThreads / kBlockThreads : kMostBlocks};
    const std::vector<std::size_t> sizes = sizes_used_by([&] { add(launches); });
    need_scratch(launches.scratch_bytes);
    std::string text;
    for (Launch& one : launches.list) {
      one.sizes = sizes;
      text += launch(one);
    }
    return text;
  }

  /// Whether the kernel writes nothing there, so that loads from it may overtake its stores.
  bool is_unchanged(const Launch& code, BufferId buffer) const {
    const auto whole = [&](BufferId id) {
      for (id = plan_.resolve(id); plan_.buffers[id].home == Home::row;)
        id = plan_.resolve(plan_.buffers[id].index);
      return id;
    };
    return std::ranges::none_of(code.parameters, [&](const Pointers::Parameter& other) {
      return other.is_written && plan_.share_memory(whole(other.buffer), whole(buffer));
    });
  }

  /// Defines the kernel, and gives the code that launches it.
  std::string launch(Launch code) {
    if (stop_ >= 0)
      code.body = fmt::format("if ({}[0] != 0) return;\n{}", code.pointer(stop_, false), code.body);
    if (is_gated_) {
      code.body =
          fmt::format("if ({}[0] != site) return;\n{}", code.pointer(gate_, false), code.body);
    }
    std::vector<std::string> parameters;
    std::vector<std::string> arguments;
    for (const auto& [buffer, is_written] : code.parameters) {
      parameters.push_back(
          fmt::format("{}{} *{}p{}", is_written ? "" : "const ", unit_.element_type(buffer),
                      is_unchanged(code, buffer) ? "__restrict__ " : "", parameters.size()));
      arguments.push_back(fmt::format("(int64_t)({})", address(buffer)));
    }
    for (const std::size_t position : code.sizes) {
      parameters.push_back(fmt::format("int64_t n{}", position));
      arguments.push_back(fmt::format("n[{}]", position));
    }
    std::string loop;
    if (!code.passes.condition.empty()) {
      loop = fmt::format("for (int64_t pass = 0; {} {}; ++pass) ", code.passes.condition,
                         unit_.size(code.passes.limit));
      parameters.emplace_back("int64_t pass");
      arguments.emplace_back("pass");
    }
    if (site_ > 0) {
      parameters.emplace_back("int64_t site");
      arguments.push_back(std::to_string(site_));
    }
    const std::string definition =
        fmt::format("({}) {{\nconst unsigned block = blockIdx.x;\n(void)block;\n{}}}\n",
                    join(parameters), code.body);
    const auto [entry, is_new] =
        kernel_numbers_.emplace(std::to_string(code.threads) + definition, kernel_numbers_.size());
    if (is_new) {
      // Without the second number, ptxas would spill to fit more blocks.
      kernel_definitions_ +=
          fmt::format("\n{}extern \"C\" __global__ void __launch_bounds__({}, {}) ct_kernel{}{}",
                      comment_, code.threads, code.resident_blocks, entry->second, definition);
    }
    return fmt::format(
        "{}{{\nconst int64_t arguments[] = {{{}}};\nif ((code = ct_launch(device, {}, {}, {}, "
        "arguments, {})) != 0) return code;\n}}\n",
        loop, join(arguments), entry->second, unit_.size(code.blocks), code.threads,
        arguments.size());
  }

  /// A launch in which the threads share values of `i`. `write` fills in the body for one, and
  /// gives their number.
  std::string launch_over(const std::function<Size(Launch&)>& write) {
    Launch code;
    code.sizes = sizes_used_by([&] {
      const Size count = write(code);
      code.blocks = minimum(ceil_divide(count, kBlockThreads), kBusyThreads / kBlockThreads);
      code.body = fmt::format(
          "for (int64_t i = (int64_t)blockIdx.x * {0} + threadIdx.x; i < {1}; i += "
          "(int64_t)gridDim.x * {0}) {{\n{2}}}\n",
          kBlockThreads, unit_.size(count), code.body);
    });
    return launch(std::move(code));
  }

  Size write_check(const Step& step, Launch& code) {
    const ir::Node& node = *step.node;
    const bool is_index = node.op == Op::checked_index;
    const std::string length = is_index ? unit_.size(node.get<ir::OneSize>().size) : "0";
    code.body = fmt::format("const int64_t given = {}[i];\n", code.pointer(step.reads[0], false));
    if (is_index) {
      code.body +=
          fmt::format("const int64_t index = given < 0 ? given + {} : given;\n{}[i] = index;\n",
                      length, code.pointer(step.writes[0], true));
    }
    code.body += fmt::format(
        "if (({0}) && atomicCAS((unsigned long long *){1}, 0ull, {2}ull) == 0) {1}[1] = {3}, "
        "{1}[2] = given, {1}[3] = {4};\n",
        is_index ? "index < 0 || index >= " + length : "given == 0", code.pointer(error_, true),
        static_cast<int>(is_index ? ErrorCode::index : ErrorCode::assertion), node.origin.failure,
        length);
    return node.inputs[0].size();
  }

  std::string library_call(const Shape& call, std::vector<std::string> operands) {
    (call[0] == Size(0) ? uses_cublas_ : uses_cudnn_) = true;
    std::vector<std::string> values;
    for (const Size& size : call) values.push_back(unit_.size(size));
    for (std::string& operand : operands) operand = fmt::format("(void *)({})", operand);
    return fmt::format(
        "const int64_t call[] = {{{}}};\nvoid *const operands[] = {{{}}};\n"
        "code = device->library(device->context, call, {}, operands);\n",
        join(values), join(operands), values.size());
  }

  std::string write_attention(const Step& step) {
    const Attention attention(step);
    const auto generated = [&] { return run([&](Launches& all) { attention.add_kernel(all); }); };
    if (!runtime::is_half(step.node->types[0].dtype)) return generated();
    std::vector<std::string> operands;
    operands.reserve(attention.buffers.size());
    for (std::size_t i = 0; i < attention.buffers.size(); ++i) {
      operands.push_back(fmt::format("{} + {}", address(attention.buffers[i]),
                                     unit_.size(attention.places[i].base)));
    }
    return call_library(step, library_call(attention.call(), operands), attention.samples(),
                        generated);
  }

  /// `call` sets `code`. If the library declines, `generated` does the work. So it does if the
  /// result is searched, and one of `samples` shows trouble.
  std::string call_library(const Step& step, const std::string& call,
                           const std::vector<Sample>& samples,
                           const std::function<std::string()>& generated) {
    if (in_fallback_) return generated();
    std::string text = "{\n" + call + "if (code > 0) return code;\n";
    if (doubt_about(plan_, step) != Doubt::none) {
      site_ = ++sites_;
      Launch open{.threads = 1};
      open.body = open.pointer(gate_, true) + "[0] = site;\n";
      text += fmt::format("if (code == CT_DECLINED) {{\n{}}} else ", launch(open));
      text += launch_over([&](Launch& code) { return write_search(step, samples, code); });
    } else {
      text += "if (code == CT_DECLINED) ";
    }
    const std::int64_t kernels = outline_.kernels;
    is_gated_ = site_ > 0;
    in_fallback_ = true;
    text += "{\n" + generated() + "}\n}\n";
    is_gated_ = in_fallback_ = false;
    site_ = 0;
    outline_.kernels = kernels;
    return text;
  }

  /// Opens the gate for a value that is not finite or, in a maximum, the lowest finite one.
  Size write_search(const Step& step, const std::vector<Sample>& samples, Launch& code) {
    const std::string take = unit_.support.function("take", int64, Lanes::one);
    Size count = 0;
    for (const auto& [buffer, loops, first] : samples) {
      const DType dtype = plan_.buffers[buffer].dtype;
      const DType wide = runtime::is_half(dtype) ? float32 : dtype;
      // An empty result may still have edges.
      Size length = minimum(plan_.buffers[buffer].elements, 1);
      std::string position;
      for (const auto& [extent, stride] : loops | std::views::reverse) {
        length = length * extent;
        position += fmt::format("at += {}(&rest, {}) * {};\n", take, unit_.size(extent),
                                unit_.size(stride));
      }
      code.body += fmt::format(
          "if (i >= {0} && i < {1}) {{\nint64_t at = {2}, rest = i - {0};\n{3}"
          "const {4} value = {5}({6}[at]);\nif ({7}) {8}[0] = site;\n}}\n",
          unit_.size(count), unit_.size(count + length), unit_.size(first), position,
          unit_.support.type(wide, Lanes::one), unit_.support.convert(dtype, wide, Lanes::one),
          code.pointer(buffer, false),
          doubt_about(plan_, step) == Doubt::lowest ? fmt::format("!(value > {})", finfo(dtype).min)
                                                    : "value - value != 0",
          code.pointer(gate_, true));
      count = count + length;
    }
    return count;
  }

  /// cuBLAS takes one axis of each kind. The host loops over a second axis of the batch.
  std::string write_contraction(const Step& step) {
    using Group = MatrixProduct::Group;
    const auto generated = [&] { return run([&](Launches& all) { add_product(all, step); }); };
    MatrixProduct product(plan_, step);
    auto& batch = product.groups[Group::batch];
    if (batch.size() == 2 && estimate(batch[0].extent) > estimate(batch[1].extent))
      std::swap(batch[0], batch[1]);
    MatrixProduct::Axis outer{1, {}};
    if (batch.size() == 2) {
      outer = batch[0];
      batch.erase(batch.begin());
    }
    for (auto& axes : product.groups) {
      if (axes.size() > 1) return generated();
      if (axes.empty()) axes.push_back({1, {}});
    }
    // An operand's NaN or infinity spoils a whole row or column, and so the first of the others.
    std::vector<Sample> edges;
    for (const Group side : {Group::rows, Group::columns}) {
      edges.push_back({step.writes[0]});
      for (const auto& axis : {outer, batch[0], product.groups[side][0]})
        edges.back().loops.emplace_back(axis.extent, axis.strides[2]);
    }
    Shape call{0, static_cast<int>(plan_.buffers[product.buffers[0]].dtype),
               static_cast<int>(plan_.buffers[product.buffers[2]].dtype), options_.tf32 ? 1 : 0};
    for (const auto& axes : product.groups) call.push_back(axes[0].extent);
    constexpr Group kSides[3][2] = {
        {Group::rows, Group::depth}, {Group::depth, Group::columns}, {Group::rows, Group::columns}};
    std::vector<std::string> starts;
    for (const int k : {0, 1, 2}) {
      for (const Group group : {Group::batch, kSides[k][0], kSides[k][1]})
        call.push_back(product.groups[group][0].strides[k]);
      starts.push_back(fmt::format("{} + {} + item * {}", address(product.buffers[k]),
                                   unit_.size(product.bases[k]), unit_.size(outer.strides[k])));
    }
    return call_library(
        step,
        fmt::format("code = 0;\nfor (int64_t item = 0; item < {} && code == 0; ++item) {{\n{}}}\n",
                    unit_.size(outer.extent), library_call(call, starts)),
        edges, generated);
  }

  GpuOptions options_;
  const Step* last_to_fail_;
  bool can_fail_ = last_to_fail_ != nullptr;
  BufferId error_;
  BufferId gate_;
  /// Kernels return at once unless this holds 0.
  BufferId stop_ = -1;
  /// The library calls whose results are searched, and the number of the one being written, or 0.
  int sites_ = 0;
  int site_ = 0;
  /// Kernels return at once unless the gate holds their site.
  bool is_gated_ = false;
  bool in_fallback_ = false;
  bool reads_back_ = false;
  bool uses_cublas_ = false;
  bool uses_cudnn_ = false;
  int fetched_ = 0;
  std::optional<Inlined> inlined_;
  std::string kernel_definitions_;
  std::unordered_map<std::string, std::size_t> kernel_numbers_;
  std::vector<std::uint64_t> constants_;
  std::unordered_map<BufferId, std::size_t> constant_offsets_;
};

}  // namespace

GpuSource generate_cuda(Plan plan, const std::vector<ir::Symbol>& sizes,
                        const GpuOptions& options) {
  return GpuWriter(std::move(plan), sizes, options).write();
}

}  // namespace croton::codegen
