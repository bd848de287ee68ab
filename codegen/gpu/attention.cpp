#include "gpu/attention.hpp"

#include "gpu/select_library_calls.hpp"
#include "plan/stages.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

#include "gpu/c/calls.inc"

constexpr struct {
  const char* name;
  const char* text;
} kTexts[] = {
#include "gpu_attention.inc"
};

constexpr int kTile = 64;

// The last tiles of causal attention have the most to do, so they start first.
constexpr const char* kTasks = R"(using namespace ct_attention;
struct Number {{
typedef {stored} Stored;
static __device__ float widen(Stored x) {{ return {widen}(x); }}
static __device__ Stored round(float x) {{ return {round}(x); }}
}};
__shared__ Tiles tiles;
for (int64_t task = blockIdx.x; task < {tasks}; task += gridDim.x) {{
int64_t rest = task;
const int64_t head = {take}(&rest, {heads}), item = {take}(&rest, {batch}), goal = {take}(&rest, {goals});
const int64_t first = (goal == 0 ? {tiles} - 1 - rest : rest) * kTile;
const Head<Number, {depth}, {width}, {is_causal}, {has_mask}> x = {{{fields}}};
{work}}}
)";

const Size& field(const Shape& arguments, std::size_t offset) {
  return arguments[offset / sizeof(std::int64_t)];
}
#define CROTON_FIELD(name) field(arguments, offsetof(ct_lib_attention, name))

}  // namespace

Attention::Attention(const Step& step)
    : arguments(step.node->get<LibraryCall>().arguments),
      buffers(ir::joined(step.reads, step.writes)),
      places(step.places) {
  for (const ir::Type& type : step.node->types) {
    NestIndex index = Reader::index_of_axes(type.shape);
    // Results lie by position, and then by head.
    if (type.shape.size() == 4)
      index = {Offset::of_axis(0), Offset::of_axis(2), Offset::of_axis(1), Offset::of_axis(3)};
    places.push_back(Reader::dense_offset(type.shape, index));
  }
}

Shape Attention::call() const {
  Shape call = arguments;
  for (const Offset& place : places)
    call.insert(call.end(), {place.stride(0), place.stride(1), place.stride(2)});
  call.resize(sizeof(ct_lib_attention) / sizeof(std::int64_t));
  return call;
}

std::vector<Sample> Attention::samples() const {
  const auto row_of = [&](int operand, const Size& row, const Size& features) {
    const Offset& place = places[operand];
    return Sample{buffers[operand],
                  {{CROTON_FIELD(batch), place.stride(0)},
                   {CROTON_FIELD(heads), place.stride(1)},
                   {features, 1}},
                  row * place.stride(2)};
  };
  // The last query sees every key that any does, and every query sees the first key.
  const Size last = CROTON_FIELD(queries) - 1;
  if (CROTON_FIELD(kind).value() == CT_LIB_ATTENTION) {
    return {row_of(CT_LIB_TOTALS, 0, CROTON_FIELD(queries)),
            row_of(CT_LIB_OUTPUT, last, CROTON_FIELD(width))};
  }
  return {row_of(CT_LIB_QUERY_GRADIENT, last, CROTON_FIELD(depth)),
          row_of(CT_LIB_KEY_GRADIENT, 0, CROTON_FIELD(depth))};
}

void Attention::add_kernel(Launches& launches) const {
  Unit& unit = launches.unit;
  const bool is_forward = CROTON_FIELD(kind).value() == CT_LIB_ATTENTION;
  const bool has_mask = CROTON_FIELD(has_mask) == 1;
  const DType dtype = unit.plan.buffers[buffers[0]].dtype;
  const Size& queries = CROTON_FIELD(queries);
  const Size& keys = CROTON_FIELD(keys);
  Launch launch;
  const auto start = [&](int operand) {
    const Offset& place = places[operand];
    const bool is_written = operand >= (is_forward ? CT_LIB_OUTPUT : CT_LIB_QUERY_GRADIENT);
    return fmt::format("({} *){} + {} + item * {} + head * {}", unit.element_type(buffers[operand]),
                       launch.pointer(buffers[operand], is_written), unit.size(place.base),
                       unit.size(place.stride(0)), unit.size(place.stride(1)));
  };
  const auto stride = [&](int operand) { return unit.size(places[operand].stride(2)); };
  const auto matrix = [&](int operand, const Size& rows) {
    return fmt::format("{{{}, {}, {}}}", start(operand), stride(operand), unit.size(rows));
  };
  const std::vector<std::string> fields{
      matrix(CT_LIB_QUERIES, queries),
      matrix(CT_LIB_KEYS, keys),
      matrix(CT_LIB_VALUES, keys),
      matrix(CT_LIB_OUTPUT, queries),
      is_forward ? "{}" : matrix(CT_LIB_OUTPUT_GRADIENT, queries),
      has_mask ? join({start(CT_LIB_ADDED), start(CT_LIB_FILL), stride(CT_LIB_ADDED),
                       stride(CT_LIB_FILL)})
               : "0, 0, 0, 0",
      start(CT_LIB_TOTALS),
      fmt::format("__int_as_float({})", CROTON_FIELD(scale).value())};
  const std::string work =
      is_forward ? "x.write<kOutput>(tiles, x.output, first);\n"
                 : fmt::format(
                       "if (goal == 0) x.write<kQueryGradient>(tiles, {}, first);\n"
                       "if (goal == 1) x.write<kKeyGradient>(tiles, {}, first);\n"
                       "if (goal == 2) x.write<kValueGradient>(tiles, {}, first);\n",
                       matrix(CT_LIB_QUERY_GRADIENT, queries), matrix(CT_LIB_KEY_GRADIENT, keys),
                       matrix(CT_LIB_VALUE_GRADIENT, keys));
  const int goals = is_forward ? 1 : 3;
  const Size tiles = ceil_divide(is_forward ? queries : maximum(queries, keys), kTile);
  const Size tasks = CROTON_FIELD(batch) * CROTON_FIELD(heads) * goals * tiles;
  launch.blocks = minimum(tasks, launches.most_blocks);
  launch.body = fmt::format(
      kTasks, fmt::arg("stored", unit.element_type(buffers[0])),
      fmt::arg("widen", unit.support.convert(dtype, float32, Lanes::one)),
      fmt::arg("round", unit.support.convert(float32, dtype, Lanes::one)),
      fmt::arg("take", unit.support.function("take", int64, Lanes::one)),
      fmt::arg("tasks", unit.size(tasks)), fmt::arg("heads", unit.size(CROTON_FIELD(heads))),
      fmt::arg("batch", unit.size(CROTON_FIELD(batch))), fmt::arg("goals", goals),
      fmt::arg("tiles", unit.size(tiles)), fmt::arg("depth", CROTON_FIELD(depth).value()),
      fmt::arg("width", CROTON_FIELD(width).value()),
      fmt::arg("is_causal", CROTON_FIELD(is_causal) == 1), fmt::arg("has_mask", has_mask),
      fmt::arg("fields", join(fields)), fmt::arg("work", work));
  unit.outlined["attention"] = kTexts[0].text;
  launches.list.push_back(std::move(launch));
}

}  // namespace croton::codegen
