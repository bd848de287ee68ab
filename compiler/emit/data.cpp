#include "emit/data.hpp"

#include <array>
#include <charconv>
#include <cstring>
#include <mutex>

#include "c/text.hpp"
#include "function/executable.hpp"
#include "interpreter/interpreter.hpp"
#include "ir/shared_state.hpp"

namespace croton::emit {
namespace {

/// A file of weights starts with three words: the magic, the program's mark and a checksum. Its
/// arrays start at multiples of kAlignment.
constexpr std::uint64_t kMagic = 0x31574e4f544f5243U;  // "CROTONW1" on little-endian machines.
constexpr std::size_t kAlignment = 64;
constexpr std::size_t kWord = sizeof(std::uint64_t);
constexpr std::uint64_t kMultiplier = 0x9e3779b97f4a7c15U;

constexpr const char* kAlignedMacro = R"(
#if CT_LANES > 1
#define CT_ALIGNED __attribute__((aligned(CT_LANES * 4)))
#else
#define CT_ALIGNED
#endif
)";

ir::Arrays snapshot(const ir::Program& program) {
  std::vector<ir::SharedState*> states;
  for (const Tensor& shared : program.shared) states.push_back(&ir::state_of(ir::node_of(shared)));
  std::vector<ir::SharedState*> by_address = states;
  std::ranges::sort(by_address, std::less<>());
  std::vector<std::shared_lock<runtime::SharedMutex>> locks;
  locks.reserve(states.size());
  for (ir::SharedState* state : by_address) locks.emplace_back(state->mutex);
  ir::Arrays values;
  for (ir::SharedState* state : states) values.push_back(state->copy());
  values.insert(values.end(), program.constants.begin(), program.constants.end());
  return values;
}

std::string_view bytes_of(const Array& values) {
  return {static_cast<const char*>(values.data()), values.nbytes()};
}

template <class Bits>
std::string hexadecimal_elements(const Array& values) {
  constexpr std::int64_t kPerLine = 32 / sizeof(Bits);
  std::string text;
  for (std::int64_t i = 0; i < values.size(); ++i) {
    Bits bits = 0;
    std::memcpy(&bits, bytes_of(values).data() + i * sizeof bits, sizeof bits);
    std::array<char, 2 * sizeof bits> digits{};
    char* end = std::to_chars(digits.data(), digits.data() + digits.size(), bits, 16).ptr;
    text.append(i == 0 ? "0x" : (i % kPerLine == 0 ? ",\n0x" : ",0x")).append(digits.data(), end);
  }
  return text.empty() ? "0" : text;
}

/// Simple enough to repeat in the emitted check. Any change to one word changes it.
std::uint64_t checksum(std::string_view bytes) {
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < bytes.size(); i += kWord) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + i, std::min(kWord, bytes.size() - i));
    sum = (sum ^ (sum >> 29U) ^ word) * kMultiplier;
  }
  return sum;
}

void add_weights_check(const Interface& interface, const std::string& file, std::uint64_t mark,
                       Code& code) {
  const std::string& name = interface.name;
  code.add_function(fmt::format("The size of {}.weights.", name), "size_t ",
                    name + "_weights_bytes", {}, fmt::format("return {}u;\n", file.size()));
  code.add_function(
      fmt::format("Gives 0 if this memory is aligned to 8 bytes and holds intact weights for this "
                  "code, else 1.\n * Call it once, after loading or mapping {}.weights.",
                  name),
      "int ", name + "_weights_check", {interface.weights[0], variable("size_t ", "bytes")},
      fmt::format(R"(uint64_t head[3], word, sum = 0;
if (!weights || (uintptr_t)weights % 8 != 0 || bytes != {size}u) return 1;
memcpy(head, weights, sizeof head);
for (size_t i = sizeof head; i < bytes; i += sizeof word) {{
memcpy(&word, (const char *)weights + i, sizeof word);
sum = (sum ^ (sum >> 29) ^ word) * {multiplier:#x}u;
}}
return head[0] != {magic:#x}u || head[1] != {mark:#x}u || head[2] != sum;
)",
                  fmt::arg("size", file.size()), fmt::arg("multiplier", kMultiplier),
                  fmt::arg("magic", kMagic), fmt::arg("mark", mark)));
}

/// What the code reads: the program's values, less those that it reads only in a prepared form, and
/// then the prepared ones.
std::vector<std::optional<Array>> values_to_hold(const ir::Program& program,
                                                 const compiler::Plans* plans,
                                                 const ir::Arrays& values) {
  std::vector<std::optional<Array>> held(values.begin(), values.end());
  if (plans == nullptr || (plans->preparing.outputs.empty() && plans->packed.empty())) return held;
  std::set<passes::BufferId> read;
  for (const passes::Step& step : plans->call.steps)
    read.insert(step.reads.begin(), step.reads.end());
  for (std::size_t i = program.updated; i < held.size(); ++i) {
    if (!read.contains(static_cast<passes::BufferId>(program.declared.size() + i))) held[i].reset();
  }
  // Emitting needs no compiler, unless the interpreter would take long.
  constexpr std::int64_t kMostInterpretedBytes = 4 << 20;
  ir::Arrays prepared;
  std::int64_t bytes = 0;
  for (const Tensor& value : plans->preparing.outputs)
    bytes += (value.size() * itemsize(value.dtype())).value();
  if (bytes > kMostInterpretedBytes) {
    prepared = compiler::Executable::prepare_once(program, *plans, values);
  } else {
    ir::SizeMap sizes;
    prepared = ir::Interpreter({ir::part(plans->preparing.inputs, program.declared.size()),
                                plans->preparing.outputs})
                   .run(values, sizes);
  }
  held.insert(held.end(), prepared.begin(), prepared.end());
  for (const passes::PackedInput& entry : plans->packed)
    held.emplace_back(entry.layout.pack(values[entry.input - program.declared.size()]));
  return held;
}

/// Such a value takes no room in the source.
bool is_zero_state(const Interface& interface, const std::vector<std::optional<Array>>& held,
                   std::size_t index) {
  return index < interface.members.size() &&
         bytes_of(*held[index]).find_first_not_of('\0') == std::string_view::npos;
}

/// Stands for the way in which the prepared values lie.
std::string layout_of(const ir::Program& program, const compiler::Plans& plans) {
  return compiler::cpu_source(program, plans.preparation, {}).text +
         codegen::c_elements(Array::from(compiler::Preparation::table_for(plans)));
}

void separate(const Interface& interface, const std::vector<std::optional<Array>>& held,
              std::string_view layout, Data& data, Code& code) {
  data.file.resize(3 * kWord);
  const auto pad = [&] { data.file.append(-data.file.size() % kAlignment, '\0'); };
  for (const std::optional<Array>& values : held) {
    pad();
    data.addresses.push_back(values ? fmt::format("((const char *)weights + {}u)", data.file.size())
                                    : "NULL");
    if (values) data.file += bytes_of(*values);
  }
  pad();
  // The mark leaves the values out, so retrained weights fit code that is already built.
  const std::uint64_t mark = checksum(ir::canonical_bytes(interface.program).append(layout));
  const std::array head{kMagic, mark, checksum(std::string_view(data.file).substr(3 * kWord))};
  std::memcpy(data.file.data(), head.data(), sizeof head);
  add_weights_check(interface, data.file, mark, code);
}

}  // namespace

Data add_data(const Interface& interface, const compiler::Plans* plans, Code& code) {
  Data data{.values = snapshot(interface.program)};
  const auto held = values_to_hold(interface.program, plans, data.values);
  for (std::size_t i = 0; i < held.size(); ++i) {
    const auto bytes = static_cast<std::int64_t>(held[i] ? held[i]->nbytes() : 0);
    if (i < interface.members.size()) data.state_bytes += bytes;
    if (!is_zero_state(interface, held, i)) data.constant_bytes += bytes;
  }
  for (std::size_t i = 0; plans != nullptr && i < plans->call.buffers.size(); ++i) {
    if (const passes::Buffer& table = plans->call.buffers[i];
        table.home == passes::Buffer::Home::constant)
      data.constant_bytes += static_cast<std::int64_t>(table.values.nbytes());
  }
  code.source +=
      interface.is_cuda() ? "\n#define CT_ALIGNED __attribute__((aligned(16)))\n" : kAlignedMacro;
  if (interface.options.separate_weights) {
    separate(interface, held,
             held.size() > data.values.size() ? layout_of(interface.program, *plans) : "", data,
             code);
    return data;
  }
  for (const std::optional<Array>& entry : held) {
    if (!entry) {
      data.addresses.emplace_back("NULL");
      continue;
    }
    const Array& values = *entry;
    const std::size_t i = data.addresses.size();
    const std::string name = fmt::format("ct_data{}", i);
    if (is_zero_state(interface, held, i)) {
      data.addresses.emplace_back();
    } else if (interface.is_cuda()) {
      define_array(name, values, code.source, "__device__ ");
      data.addresses.push_back(fmt::format("ct_locate(&{}, &failed)", name));
    } else {
      data.addresses.push_back(define_array(name, values, code.source));
    }
  }
  return data;
}

std::string define_array(const std::string& name, const Array& values, std::string& source,
                         const char* storage) {
  const DType dtype = values.dtype();
  if (dtype != float32 && dtype != float64) {
    source +=
        fmt::format("\nstatic {}{} {}[] CT_ALIGNED = {{\n{}\n}};\n", storage, c_type(dtype), name,
                    runtime::is_half(dtype) ? hexadecimal_elements<std::uint16_t>(values)
                                            : codegen::c_elements(values));
    return name;
  }
  // Compilers read integers much faster than decimal fractions, and cannot round them.
  source += fmt::format(
      "\nstatic {5}union {{\n  uint{0}_t bits[{1}];\n  {2} values[{1}];\n}} {3} CT_ALIGNED = "
      "{{{{\n{4}\n}}}};\n",
      8 * itemsize(dtype), std::max<std::int64_t>(values.size(), 1), c_type(dtype), name,
      dtype == float32 ? hexadecimal_elements<std::uint32_t>(values)
                       : hexadecimal_elements<std::uint64_t>(values),
      storage);
  return name + ".values";
}

}  // namespace croton::emit
