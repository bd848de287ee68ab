// The launches that do a routine. Its record names the launcher and the device code.

#include "routines/routine.hpp"
#include "c/traced.hpp"
#include "gpu/launch.hpp"
#include "traced/routine.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

/// Of the 48 KiB that a block may declare.
constexpr std::int64_t kSharedBytes = 46 << 10;
constexpr int kSortTile = 2048;
constexpr int kMergedPerThread = 8;

void include(Unit& unit, const ir::SourceFile& source) {
  std::string& all = unit.outlined["routines"];
  if (all.empty()) {
    all = fmt::format(
        "#define CT_MEMBER __device__ __forceinline__\nnamespace ct_routines {{\n"
        "CT_INLINE int64_t take(int64_t *rest, int64_t extent) {{ return {}(rest, extent); "
        "}}\n}}\n",
        unit.support.function("take", int64, Lanes::one));
  }
  for (const ir::SourceFile* file : routines::with_includes(source)) {
    if (unit.included.insert(file).second)
      all += fmt::format("namespace ct_routines {{\n{}}}\n", file->text);
  }
}

/// A launch in which each team of threads takes tasks in turn.
struct Tasks : Launch {
  /// A thread, a warp or a block.
  int members = 1;
  /// Runs before the first task, and sees `slot`, the team's number.
  std::string start;
};

class RoutineWriter {
 public:
  RoutineWriter(Launches& launches, const Step& step)
      : launches_(launches),
        unit_(launches.unit),
        step_(step),
        node_(*step.node),
        form_(node_.primitive->routine.gpu),
        options_(routines::options_of(node_)),
        dtype_(node_.inputs[0].dtype()),
        type_(unit_.support.type(dtype_, Lanes::one)),
        items_(ir::product(ir::part(node_.inputs[0].shape(), 0, routines::batch_rank_of(node_)))),
        first_(item_of(node_.inputs[0].shape())) {}

  void write() {
    if (form_.source != nullptr) include(unit_, *form_.source);
    switch (form_.launcher) {
      case routines::Launcher::scan:
        return gives_positions() ? write_compaction() : write_scan(form_.scan(node_));
      case routines::Launcher::sort: return gives_positions() ? write_positions() : write_values();
      case routines::Launcher::search: return write_search();
      case routines::Launcher::columns: return write_solve();
      case routines::Launcher::bands: return write_elimination();
      case routines::Launcher::matrices: return write_matrices();
      case routines::Launcher::none: break;
    }
    throw CompileError(fmt::format("{} has no GPU kernel", node_.primitive->name));
  }

 private:
  Shape item_of(const Shape& shape) const {
    return ir::part(shape, routines::batch_rank_of(node_));
  }
  bool gives_positions() const { return node_.primitive->signature.results.starts_with('#'); }
  std::string size(const Size& value) { return unit_.size(value); }

  /// `count` is an expression, since it may depend on the pass. `slots` teams share the tasks.
  void add(Tasks tasks, const Size& slots, const std::string& count, const std::string& work) {
    const int per_block = tasks.threads / tasks.members;
    tasks.blocks = minimum(ceil_divide(slots, per_block), kMostBlocks);
    tasks.body = fmt::format(
        "using namespace ct_routines;\n{0}const Team<{1}> team = {{{2}}};\n"
        "const int64_t slot = (int64_t)blockIdx.x * {3} + threadIdx.x / {1};\n{4}"
        "for (int64_t task = slot; task < {5}; task += (int64_t)gridDim.x * {3}) {{\n"
        "{6}team.sync();\n}}\n",
        tasks.members > kWarpThreads
            ? fmt::format("__shared__ __align__(16) char exchange[{}];\n", tasks.members)
            : "",
        tasks.members, tasks.members > kWarpThreads ? "exchange" : "", per_block, tasks.start,
        count, work);
    launches_.list.push_back(std::move(static_cast<Launch&>(tasks)));
  }

  /// With few columns, each is cut into chunks: two launches find the total before each chunk, and
  /// the third goes on from there.
  void write_scan(const ir::GpuScan& scan) {
    std::vector<std::string> parameters{type_};
    for (const std::int64_t argument : scan.arguments)
      parameters.push_back(std::to_string(argument));
    const std::string kind = fmt::format("{}<{}>", scan.state, join(parameters));
    constexpr std::int64_t kShortest = 32;
    const Size& rows = first_[0];
    const Size& columns = first_[1];
    const Size sequences = items_ * columns;
    int members = estimate(rows) > 1024 ? kBlockThreads : kWarpThreads;
    if (estimate(columns) >= 8 || estimate(rows) <= 16) members = 1;
    const std::int64_t busy = kBusyThreads / members;
    const Size chunks =
        maximum(minimum(busy / maximum(sequences, 1), rows / (kShortest * members)), 1);
    const Size count = sequences * chunks;
    const BufferId totals = launches_.scratch(
        dtype_, chunks == 1 ? 1 : (count.is_static() ? count : busy) * scan.elements);
    const auto total = [&](Tasks& tasks) {
      std::vector<std::string> inputs;
      inputs.reserve(step_.reads.size());
      for (const BufferId buffer : step_.reads) inputs.push_back(tasks.pointer(buffer, false));
      return fmt::format("{}{{{}}}", kind, join(inputs));
    };
    const auto add_chunks = [&](const Size& slots, bool stores) {
      Tasks tasks{.members = members};
      const std::string inputs = total(tasks);
      const std::string result = stores ? tasks.pointer(step_.writes[0], true) : "nullptr";
      const std::string work = fmt::format(
          "scan_chunk(team, task, {}, ({} *){}, {}, {}, {}, {}, {});\n", inputs, type_, result,
          tasks.pointer(totals, true), size(rows), size(columns), size(chunks), scan.is_upward);
      add(std::move(tasks), slots, size(count), work);
    };
    if (chunks != 1) {
      const Size is_cut = minimum(chunks - 1, 1);
      add_chunks(count * is_cut, false);
      Tasks tasks{.members = members == 1 ? kWarpThreads : kBlockThreads};
      const std::string work = fmt::format("scan_totals(team, task, {}{{}}, {}, {}, {});\n", kind,
                                           tasks.pointer(totals, true), size(rows), size(chunks));
      add(std::move(tasks), sequences * is_cut, size(sequences), work);
    }
    add_chunks(count, true);
  }

  /// One launch counts what each chunk of a row holds, and the next writes the positions.
  void write_compaction() {
    constexpr std::int64_t kShortestChunk = 4096;
    constexpr std::int64_t kMostChunks = 1024;
    const Size chunks = minimum(first_[0] / kShortestChunk + 1, kMostChunks);
    const BufferId counts = launches_.scratch(int64, items_ * chunks);
    for (const bool stores : {false, true}) {
      Tasks tasks{.members = estimate(first_[0]) > 1024 ? kBlockThreads : kWarpThreads};
      const std::string mask = tasks.pointer(step_.reads[0], false);
      const std::string places = stores ? tasks.pointer(step_.writes[0], true) : "nullptr";
      const std::string work =
          fmt::format("nonzero_chunk(team, task, {}, {}, {}, {}, {}, {});\n", mask, places,
                      tasks.pointer(counts, true), size(first_[0]), size(kept()), size(chunks));
      add(std::move(tasks), items_ * chunks, size(items_ * chunks), work);
    }
  }

  /// The length of the result's rows.
  const Size& kept() const { return node_.types[0].shape.back(); }
  DType key_type() const { return itemsize(dtype_) == 8 ? uint64 : uint32; }

  void write_search() {
    const Size& count = node_.inputs[1].shape(-1);
    Tasks tasks;
    std::vector<std::string> arguments;
    arguments.reserve(step_.reads.size() + 1);
    for (const BufferId buffer : step_.reads) arguments.push_back(tasks.pointer(buffer, false));
    arguments.push_back(tasks.pointer(step_.writes[0], true));
    add(std::move(tasks), items_ * count, size(items_ * count),
        fmt::format("searchsorted<{}_t>(team, task, {}, {}, {}, {});\n", name_of(key_type()),
                    join(arguments), size(first_[0]), size(count), options_.front()));
  }

  void write_positions() { add_sort(step_.writes[0], kept()); }

  /// Sorts positions, and then reads the values: all, or those at the ranks of a second input.
  void write_values() {
    const BufferId order = launches_.scratch(int64, items_ * first_[0]);
    add_sort(order, first_[0]);
    Tasks tasks;
    std::vector<std::string> arguments{tasks.pointer(step_.reads[0], false)};
    arguments.push_back(tasks.pointer(order, false));
    arguments.push_back(step_.reads.size() > 1 ? tasks.pointer(step_.reads[1], false) : "nullptr");
    arguments.push_back(tasks.pointer(step_.writes[0], true));
    add(std::move(tasks), items_ * kept(), size(items_ * kept()),
        fmt::format("read_sorted(team, task, {}, {}, {});\n", join(arguments), size(first_[0]),
                    size(kept())));
  }

  /// Leaves the first `kept` positions of each row in `order`.
  void add_sort(BufferId order, const Size& kept) {
    const Size& length = first_[0];
    const bool descends = !options_.empty() && options_.front() != 0;
    const Size tiles = ceil_divide(length, kSortTile);
    const Size width = kept == length ? length : minimum(tiles * kept, length);
    const Size longest = ir::upper_bound(length);
    const Size room = 2 * items_ * width * minimum(maximum(longest - kSortTile, 0), 1);
    const DType place_type = longest.is_static() && longest.value() <= UINT32_MAX ? uint32 : int64;
    const BufferId keys = launches_.scratch(key_type(), room);
    const BufferId places = launches_.scratch(place_type, room);
    const auto declare_sort = [&](Tasks& tasks) {
      std::vector<std::string> pointers;
      for (const BufferId id : {order, keys, places}) pointers.push_back(tasks.pointer(id, true));
      tasks.start +=
          fmt::format("const Sort<{}_t, {}_t, {}> sort = {{{}, {}, {}, {}, {}}};\n",
                      name_of(key_type()), name_of(place_type), kSortTile, join(pointers),
                      size(items_), size(length), size(kept), size(width));
    };

    Tasks first{.members = kBlockThreads};
    declare_sort(first);
    first.start += fmt::format("__shared__ {0}_t keys[{1}];\n__shared__ uint16_t places[{1}];\n",
                               name_of(key_type()), kSortTile);
    const std::string work = fmt::format("sort_tile(team, task, sort, {}, {}, keys, places);\n",
                                         first.pointer(step_.reads[0], false), descends);
    // A row takes less than twice its length of a tile.
    add(std::move(first), minimum(items_ * tiles, ceil_divide(2 * items_ * length, kSortTile)),
        "sort.tiles()", work);
    if (room == 0) return;

    Tasks merges;
    declare_sort(merges);
    merges.passes = {fmt::format("(int64_t){} << pass <", kSortTile), length};
    add(std::move(merges), items_ * ceil_divide(width, kMergedPerThread),
        fmt::format("sort.shares(pass, {})", kMergedPerThread),
        fmt::format("merge_runs(team, task, sort, pass, {});\n", kMergedPerThread));
  }

  /// One thread for a tiny matrix. A block for a large one, or where the device has room to spare.
  int members_for_matrix() const {
    const std::int64_t elements = estimate(ir::product(first_));
    if (elements <= 16) return 1;
    const bool are_many = estimate(items_) * kBlockThreads > kBusyThreads;
    return elements <= (are_many ? 1024 : 256) ? kWarpThreads : kBlockThreads;
  }

  /// The columns of a solution are independent, so several teams share those of one item.
  void write_solve() {
    Tasks tasks{.members = members_for_matrix()};
    const Size& columns = node_.types[0].shape.back();
    const std::int64_t widest =
        tasks.members == 1 ? 1 : std::clamp<std::int64_t>(estimate(columns), 1, 8);
    const Size parts = ceil_divide(columns, widest);
    const Size slots = place_work(tasks, first_[0] * widest, items_ * parts);
    add_matrices(std::move(tasks), slots, parts, fmt::format(", part, {}, work", widest));
  }

  /// A matrix that shared memory cannot hold is cut into bands, with a block for each.
  void write_elimination() {
    constexpr int kBand = 32;
    Tasks tasks{.members = members_for_matrix()};
    const std::string side = size(first_[0]);
    const Size elements = ir::product(first_);
    if (teams_that_fit(elements) > 0) {
      const Size slots = place_work(tasks, elements, items_);
      return add_matrices(std::move(tasks), slots, 1,
                          fmt::format(", Band({0}, pass, 0, {0}), work", side),
                          "#pragma unroll\nfor (int pass = 0; pass < 2; ++pass) ");
    }
    const Size bands = ceil_divide(first_[0], kBand);
    const std::string work = tasks.pointer(launches_.scratch(dtype_, items_ * elements), true);
    tasks.passes = {"pass <=", bands};
    add_matrices(std::move(tasks), items_ * bands, bands,
                 fmt::format(", Band({}, pass, part, {}), {} + item * {}", side, kBand, work,
                             size(elements)));
  }

  /// A routine that is one chain of steps has no CUDA of its own. A thread runs its C for each
  /// item.
  void write_serial() {
    const std::string function = routines::function_of(node_.primitive->name, dtype_);
    unit_.outlined[function] =
        routines::source_of(*node_.primitive->routine.c, dtype_,
                            {{"HELPER", "static __device__ inline"}, {"BUILTIN(name)", "name"}});
    Tasks tasks;
    const Size slots =
        place_work(tasks, ceil_divide(routines::scratch_bytes_of(node_), itemsize(dtype_)), items_);
    const Items items = items_of(tasks);
    tasks.blocks = minimum(ceil_divide(slots, tasks.threads), kMostBlocks);
    tasks.body = fmt::format(
        "const int64_t slot = (int64_t)blockIdx.x * {0} + threadIdx.x, sizes[] = {{{1}}};\n{2}"
        "for (int64_t item = slot; item < {3}; item += (int64_t)gridDim.x * {0}) {{\n"
        "const void *in[] = {{{4}}};\nvoid *out[] = {{{5}}};\n{6}(in, out, sizes, work);\n}}\n",
        tasks.threads, join(items.numbers), tasks.start, size(items_), join(items.inputs),
        join(items.results), function);
    launches_.list.push_back(std::move(static_cast<Launch&>(tasks)));
  }

  void write_matrices() {
    if (form_.source == nullptr) return write_serial();
    if (form_.work == nullptr)
      return add_matrices({.members = std::min(members_for_matrix(), kWarpThreads)}, items_, 1, "");
    Tasks tasks{.members = members_for_matrix()};
    const Size slots = place_work(tasks, form_.work(node_), items_);
    add_matrices(std::move(tasks), slots, 1, ", work");
  }

  /// In a block's shared memory, if each takes so many elements.
  std::int64_t teams_that_fit(const Size& elements) const {
    if (!elements.is_static()) return 0;
    return kSharedBytes / maximum(elements * itemsize(dtype_), 1).value();
  }

  /// Gives each team `work` of its own: on its stack, in shared memory or else in scratch. The
  /// result is the number of teams, which scratch limits.
  Size place_work(Tasks& tasks, const Size& elements, const Size& count) {
    constexpr std::int64_t kLargestLocal = 128;
    constexpr std::int64_t kScratchElements = 1 << 25;
    const Size work = maximum(ir::upper_bound(elements), 1);
    if (tasks.members == 1 && work.is_static() && work.value() <= kLargestLocal) {
      tasks.start = fmt::format("{} work[{}];\n", type_, work.value());
      return count;
    }
    const int per_block = kBlockThreads / tasks.members;
    if (tasks.members > 1 && teams_that_fit(work) > 0) {
      const std::int64_t teams = std::min<std::int64_t>(teams_that_fit(work), per_block);
      tasks.threads = static_cast<int>(teams) * tasks.members;
      tasks.start = fmt::format(
          "__shared__ {0} shared[{1}];\n{0} *work = shared + threadIdx.x / {2} * {3};\n", type_,
          teams * work.value(), tasks.members, work.value());
      return count;
    }
    const Size blocks = minimum(
        ceil_divide(ir::upper_bound(count), per_block),
        minimum(kScratchElements / (work * per_block) + 1, 2 * kBusyThreads / kBlockThreads));
    const BufferId scratch = launches_.scratch(dtype_, blocks * per_block * work);
    tasks.start = fmt::format("{} *work = {} + slot * {};\n", type_, tasks.pointer(scratch, true),
                              size(work));
    return blocks * per_block;
  }

  /// What a routine takes for the `item`: its addresses, and its sizes followed by the integers.
  struct Items {
    std::vector<std::string> inputs, results, numbers;
  };

  Items items_of(Tasks& tasks) {
    const auto address = [&](BufferId buffer, const Shape& shape, bool is_written) {
      return fmt::format("{} + item * {}", tasks.pointer(buffer, is_written),
                         size(ir::product(item_of(shape))));
    };
    Items items;
    for (std::size_t i = 0; i < node_.inputs.size(); ++i)
      items.inputs.push_back(address(step_.reads[i], node_.inputs[i].shape(), false));
    for (std::size_t i = 0; i < node_.types.size(); ++i)
      items.results.push_back(address(step_.writes[i], node_.types[i].shape, true));
    for (std::size_t i = node_.types.size(); i < form_.results; ++i)
      items.results.push_back("(" + type_ + " *)nullptr");
    for (const Tensor& input : node_.inputs) {
      for (const Size& extent : item_of(input.shape())) items.numbers.push_back(size(extent));
    }
    for (const std::int64_t integer : options_) items.numbers.push_back(std::to_string(integer));
    return items;
  }

  /// Calls the routine's namesake for each `part` of each `item`, with the items and `more`.
  void add_matrices(Tasks tasks, const Size& slots, const Size& parts, const std::string& more,
                    const char* loop = "") {
    const Items items = items_of(tasks);
    const auto arguments = ir::joined(ir::joined(items.inputs, items.results), items.numbers);
    add(std::move(tasks), slots, size(items_ * parts),
        fmt::format("int64_t item = task;\nconst int64_t part = take(&item, {});\n"
                    "{}ct_routines::{}(team, {}{});\n",
                    size(parts), loop, node_.primitive->name, join(arguments), more));
  }

  Launches& launches_;
  Unit& unit_;
  const Step& step_;
  const ir::Node& node_;
  const ir::GpuForm& form_;
  const std::vector<std::int64_t>& options_;
  DType dtype_;
  std::string type_;
  Size items_;
  /// The shape of the first input's items.
  Shape first_;
};

/// A thread for each element.
void add_traced(Launches& launches, const Step& step) {
  const Size elements = step.node->inputs[0].size();
  Launch launch{.blocks = minimum(ceil_divide(elements, kBlockThreads), kMostBlocks)};
  const std::string call = call_traced(launches.unit, step, launch, Lanes::one, "i", "1");
  launch.body = fmt::format(
      "for (int64_t i = (int64_t)blockIdx.x * {0} + threadIdx.x; i < {1}; "
      "i += (int64_t)gridDim.x * {0}) {{\n{2}}}\n",
      kBlockThreads, launches.unit.size(elements), call);
  launches.list.push_back(std::move(launch));
}

}  // namespace

void add_routine(Launches& launches, const Step& step) {
  const auto is_empty = [](const ir::Type& type) { return ir::contains(type.shape, 0); };
  if (std::ranges::all_of(step.node->types, is_empty)) return;
  if (traced::is_traced(*step.node)) return add_traced(launches, step);
  RoutineWriter(launches, step).write();
}

}  // namespace croton::codegen
