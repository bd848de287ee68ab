#include <set>

#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "program/program.hpp"

namespace croton::ir {

Graph with_rooms(const Graph& graph, Rooms rooms, Program& program) {
  // Memory for so few costs less than finding out whether it is needed.
  constexpr std::int64_t kSmallBound = 4096;
  std::vector<NodePtr> measures;
  std::set<Symbol> listed;
  const auto list_rooms = [&](const Size& size) {
    for_each_symbol(upper_bound(size), [&](const Symbol& symbol) {
      if (symbol.is_room && listed.insert(symbol).second) program.rooms.push_back({symbol});
    });
  };
  for_each_node(graph, [&](const NodePtr& node) {
    if (node->op == Op::measure) measures.push_back(node);
  });

  SizeMap renamed;
  std::vector<Room> bounded;
  for (const NodePtr& node : measures) {
    const Symbol& old = *as_symbol(node->get<OneSize>().size);
    if (renamed.contains(old)) continue;
    Symbol symbol = fresh_symbol();
    symbol.bound = upper_bound(size_of(old));
    symbol.is_unbounded = old.is_unbounded;
    list_rooms(*symbol.bound);
    if (rooms == Rooms::for_all && !old.is_unbounded &&
        !provably_nonnegative(kSmallBound - *symbol.bound)) {
      const Size room = fresh_room();
      bounded.push_back({*as_symbol(room), std::exchange(symbol.bound, room)});
    }
    renamed[old] = size_of(symbol);
  }
  program.rooms = joined(program.rooms, bounded);
  if (bounded.empty()) return graph;
  return instantiate(graph, graph.inputs, renamed, Measures::renamed);
}

}  // namespace croton::ir
