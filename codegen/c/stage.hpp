#pragma once

// What the parts of write_kernel share.

#include <set>

#include "c/kernel.hpp"
#include "c/searches.hpp"

namespace croton::codegen {

/// In lanes of 32 bits.
inline constexpr std::int64_t kWidestVector = 16;
/// In a loop that is unrolled.
inline constexpr int kVectorsPerTurn = 4;

inline bool has_tail(const Nest& nest) {
  const auto most_lanes = kWidestVector * 4 / static_cast<std::int64_t>(lane_bytes(nest.lanes));
  return nest.vectorized >= 0 && nest.loops[nest.vectorized].extent % most_lanes != 0;
}
inline std::string loop_start(const Schedule& schedule, int position) {
  return position == schedule.split_loop ? "begin" : "0";
}

/// The buffers that exist only while a kernel runs.
struct Scratch {
  /// Declares the pointers.
  std::string declarations;
  std::unordered_map<passes::BufferId, std::string> pointers;
  /// For a long sum, the buffer of what its additions lost.
  std::unordered_map<passes::BufferId, passes::BufferId> losses;

  /// Those that this stage writes, and that are one run of its vectorised loop.
  std::set<passes::BufferId> padded(const passes::Plan& plan, const passes::Stage& stage,
                                    const Nest& nest) const;
};
/// Finds room for the rows that stay within the kernel, and for each task's partial results.
Scratch place_scratch(Unit& unit, const passes::Kernel& kernel, const Schedule& schedule,
                      TaskCode& code);

/// The code of one level of a loop nest, in order. The next loop in goes between `start` and `end`.
struct Level {
  std::string start;
  std::string end;
  /// Comes last, and only once in each turn of an unrolled loop.
  std::string after_turn;
};

/// The loop nest being written.
struct StageCode {
  Unit& unit;
  const Schedule& schedule;
  const Scratch& scratch;
  const Nest& nest;
  TaskCode& task;
  ValueWriter& values;
  std::vector<Level>& levels;
  /// How many lanes of the present vector are in use.
  std::string left;
  std::int64_t cost = 0;
  bool has_streamed = false;

  /// Once `condition` holds, the loops from `level` in cannot change a statement's result.
  struct Settled {
    std::string condition;
    int level = 0;
  };
  std::vector<Settled> settled;
};

using Stores = std::vector<std::pair<const passes::Statement*, Value>>;
std::string write_store(StageCode& stage, const passes::Statement& statement, Value value);
/// Two that write the even and the odd elements of one stretch do so together.
std::string write_stores(StageCode& stage, Stores stores);

/// The innermost reduced loops accumulate in a register, and any others in memory.
void write_reduction(StageCode& stage, const passes::Statement& statement);
/// Runs a search over the loops from `level` in, and gives the scalar that it finds.
std::string write_search(StageCode& stage, const Search& search, int level);
/// Leaves the loops once every result is settled. Each stored statement must have said when that
/// is.
void stop_early(StageCode& stage);
/// Whether a float32 sum may add so many terms in memory that it needs compensating.
bool is_long_in_memory(const passes::Plan& plan, const Schedule& schedule,
                       const passes::Statement& statement, const Nest& nest);

}  // namespace croton::codegen
