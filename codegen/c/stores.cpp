// Writes a stage's values to memory.

#include "c/stage.hpp"

namespace croton::codegen {

using namespace passes;

std::string write_store(StageCode& stage, const Statement& statement, Value value) {
  const Nest& nest = stage.nest;
  ValueWriter& values = stage.values;
  const DType dtype = value.dtype;
  const bool is_vector = nest.vectorized >= 0;
  const Address at = values.address(statement.offset, statement.buffer);
  if (is_vector) value = values.as_vector(value);
  const auto stored = [&](const Address& place, const std::string& text) {
    if (statement.combine == nullptr) return values.store(statement.buffer, place, text);
    const ir::ScalarOp& op =
        stored_combiner(statement, stage.unit.plan.buffers[statement.buffer].dtype);
    return values.store(statement.buffer, place,
                        values.spell(op, {values.load(statement.buffer, place, false), text}, dtype,
                                     place.is_vector()));
  };
  if (at.stride == 1 && nest.loops.size() == 1 &&
      ir::contains(stage.schedule.streamed, statement.buffer)) {
    stage.has_streamed = true;
    return values.call(
               "stream", dtype, true,
               {fmt::format("{} + ({})", stage.task.pointer(statement.buffer, true), at.position),
                value.name, stage.left}) +
           ";\n";
  }
  if (!is_vector || at.stride != 0) return stored(at, value.name);
  // Lanes may hit one place, so they take turns. Reading a lane by its number would store the whole
  // vector each time.
  const std::string lanes = Support::lane_count(nest.lanes);
  std::string text;
  const auto each_lane_of = [&](const Value& vector) {
    const std::string array = values.new_name();
    text += fmt::format("{} {}[{}];\n{};\n", values.type(vector.dtype, false), array, lanes,
                        values.call("store", vector.dtype, true, {array, vector.name, lanes}));
    return array + "[lane]";
  };
  const std::string spread = at.lanes ? " + " + each_lane_of(*at.lanes) : "";
  const std::string turn = stored({at.position + spread}, each_lane_of(value));
  stage.unit.support.function("unrolled", int64, Lanes::one);
  const std::string all =
      fmt::format("CT_UNROLLED\nfor (int lane = 0; lane < {}; ++lane) {{\n{}}}\n", lanes, turn);
  if (!has_tail(nest)) return text + all;
  // The last vector has arrays of its own, so that the others' can stay in registers.
  return fmt::format(
      "if ({0} >= {1}) {{\n{4}{2}}} else {{\n{4}for (int lane = 0; lane < {0}; ++lane) "
      "{{\n{3}}}\n}}\n",
      stage.left, lanes, all, turn, text);
}

std::string write_stores(StageCode& stage, Stores stores) {
  const Nest& nest = stage.nest;
  ValueWriter& values = stage.values;
  const auto alternates = [&](const Statement* statement) {
    return nest.vectorized >= 0 && statement != nullptr && statement->combine == nullptr &&
           statement->offset.lookups.empty() &&
           statement->offset.stride(nest.loops[nest.vectorized].axis) == 2;
  };
  std::string text;
  for (auto& [even, value] : stores) {
    if (!alternates(even)) continue;
    Offset next = even->offset;
    next.base = next.base + 1;
    for (auto& [odd, other] : stores) {
      if (!alternates(odd) || odd->buffer != even->buffer || odd->offset != next) continue;
      text +=
          values.store_pair(even->buffer, values.address(even->offset, even->buffer), value, other);
      even = odd = nullptr;
      break;
    }
  }
  for (const auto& [statement, value] : stores) {
    if (statement != nullptr) text += write_store(stage, *statement, value);
  }
  return text;
}

}  // namespace croton::codegen
