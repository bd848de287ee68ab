#pragma once

// A program as steps on buffers: what fusion decides, and what a back end turns into code.

#include <deque>
#include <unordered_map>

#include "hash_index.hpp"

#include "ir/build.hpp"
#include "ir/tables.hpp"

namespace croton::passes {

using BufferId = int;
using ExprId = int;

struct IdKey {
  IdKey(int id) : serial(id) {}

  std::uint64_t serial;
};
/// By the number of a buffer or an expression.
template <class Value>
using IdMap = ir::SerialMap<IdKey, Value>;

/// A position that is linear in the indices of a loop nest, and in values computed there.
struct Offset {
  Size base;
  /// Per axis of the nest. Trailing zeros are left out, so equal offsets compare equal.
  std::vector<Size> strides;
  /// int64 expressions, each with its stride.
  std::vector<std::pair<ExprId, Size>> lookups;

  bool operator==(const Offset&) const = default;
  Size stride(std::size_t axis) const { return axis < strides.size() ? strides[axis] : 0; }
  /// Adds `other * factor`.
  void add(const Offset& other, const Size& factor);
  static Offset of_axis(int axis);
};

/// A value at one point of a loop nest.
struct Expr {
  enum class Kind : std::uint8_t { constant, index, load, apply };
  Kind kind = Kind::constant;
  DType dtype = float64;
  runtime::Number value;
  /// The position loaded, or the value of an index.
  Offset offset;
  BufferId buffer = -1;
  const ir::ScalarOp* op = nullptr;
  std::vector<ExprId> operands;
  /// Of the first node that applied `op` to these operands.
  ir::Origin origin;
};

/// Expressions, each made once, and numbered after their operands.
class ExprPool {
 public:
  ExprId intern(Expr expr);
  const Expr& operator[](ExprId id) const { return exprs_[id]; }
  /// `roots` and all that they use, in order.
  std::vector<ExprId> closure(const std::vector<ExprId>& roots) const;

 private:
  std::deque<Expr> exprs_;
  HashIndex index_;
  /// All false between calls of `closure`.
  mutable std::vector<bool> is_found_;
};

struct Buffer {
  enum class Home : std::uint8_t {
    /// Number `index` of the entry point's buffers.
    argument,
    constant,
    /// At `offset` bytes into the workspace.
    workspace,
    /// An array on the stack, small enough for the compiler to keep in registers.
    local,
    /// Where buffer `index` is.
    alias,
    /// The current step's row of buffer `index`, in a scan.
    row,
    /// One row's worth, private to the kernel and the worker.
    kernel,
    /// One tile, or one block of rows, private to a kernel with products and to the worker.
    block,
    /// Never stored: its readers take the value from a register.
    none,
  };
  DType dtype = float64;
  /// May depend on data; room is made for its upper bound.
  Size elements;
  Home home = Home::workspace;
  int index = -1;
  Size offset;
  Array values;

  /// Whether it exists only while one kernel runs.
  bool is_private() const { return home >= Home::kernel; }
};

/// `buffer[offset] = value` or `buffer[offset] combine= value`, for every index of the domain.
struct Statement {
  enum class Kind : std::uint8_t {
    assign,
    /// The buffer starts from the identity, and the order of terms is free.
    reduce,
    /// A sum of `left * right` for a matrix unit. It has a stage to itself.
    product,
    /// The buffer starts from what earlier statements wrote, and no place is hit twice.
    update,
    /// The same, but places may repeat, so the order is fixed.
    scatter,
  };
  Kind kind = Kind::assign;
  /// With no axis of static length 1.
  Shape domain;
  BufferId buffer = -1;
  Offset offset;
  ExprId value = -1;
  const ir::ScalarOp* combine = nullptr;
  /// For a scatter, the axes along which places always differ.
  std::vector<int> distinct_axes;
  /// For an update, whether it touches no place that the other such updates of its buffer do.
  bool is_apart = false;
  /// For a copy, whether its buffer could take the place of its source.
  bool may_be_idle = false;
  /// For a product whose right factor is packed. That factor's offset holds for the first panel.
  struct Panels {
    Size stride;
    /// In all of them together. They are the result's last axes.
    std::int64_t columns = 0;
  };
  std::optional<Panels> panels;
  ir::Origin origin;

  /// Its value and its lookups.
  std::vector<ExprId> roots() const;
};

/// Statements that share one loop nest. A load of what one of them assigns is taken from a
/// register.
struct Stage {
  Shape domain;
  std::vector<Statement> statements;

  std::vector<ExprId> roots() const;
};

/// Stages that share their first `depth` loops, and so one trip through memory.
struct Kernel {
  /// A product needs many rows at once, so its kernel takes the shared loops in blocks.
  enum class Blocks : std::uint8_t {
    none,
    /// One product, and perhaps an epilogue, share all axes of the result.
    tiles,
    /// Products and other stages share the axes up to the rows, and take whole rows.
    rows,
    /// The same stages run as the kernels of the step's second body, for each chunk of rows in
    /// turn.
    chunks,
  };
  struct Chunks {
    Size rows;
    /// The present chunk. The loop sets them.
    Size first;
    Size count;
  };
  /// The last columns of a row may be left out where a mask hides them.
  struct Mask {
    /// For each stage, the axis of the columns, or -1.
    std::vector<int> column_axes;
    /// The first hidden column, in terms of the shared axes, unless it must be searched for.
    Offset end;
    /// Then this says whether a column is hidden. It is on the shared axes and the columns.
    ExprId is_masked = -1;
  };

  int depth = 0;
  std::vector<Stage> stages;
  Blocks blocks = Blocks::none;
  std::optional<Mask> mask;
  Chunks chunks;

  bool has_product() const { return blocks != Blocks::none; }
};

inline constexpr std::int64_t kRowsPerChunk = 256;

struct Step;
using Block = std::vector<Step>;

/// A kernel, or one node that is not fused: a routine, a check or control flow.
struct Step {
  Kernel kernel;
  ir::NodePtr node;
  /// For a node, one per input and result. A loop's carries are written before it, and by it.
  std::vector<BufferId> reads;
  std::vector<BufferId> writes;
  /// For attention, where each input lies in the buffer that is read.
  std::vector<Offset> places;
  /// A while loop's first body computes `test`.
  std::vector<Block> bodies;
  BufferId test = -1;
  /// Per carry, the buffer that the bodies use: a local copy or an alias.
  std::vector<BufferId> carries;
  /// The rows and locals of the bodies.
  std::vector<BufferId> scoped;

  bool is_kernel() const { return node == nullptr; }
  /// Maps that a GPU starts together. Each is a stage of the kernel, and a step of the one body.
  bool is_bundle() const { return is_kernel() && !kernel.has_product() && !bodies.empty(); }
  bool is_lone_product() const { return kernel.has_product() && kernel.stages.size() == 1; }
};

enum class Target : std::uint8_t { cpu, gpu };

struct Plan {
  Target target = Target::cpu;
  /// For a microcontroller: one thread, and as little memory as can be.
  bool is_small = false;
  ExprPool exprs;
  std::vector<Buffer> buffers;
  Block steps;
  /// The arguments before this one are inputs, so a step that writes one updates a shared value.
  BufferId first_output = 0;
  /// Does not depend on data.
  Size workspace_bytes;

  /// The buffer that an alias stands for.
  BufferId resolve(BufferId buffer) const;
  bool share_memory(BufferId a, BufferId b) const;
};

/// Fuses a core graph and assigns its buffers.
///   before:  sum(tanh(x * w + b))
///   after:   for i, j: out += tanh(x[i, j] * w[j] + b[j])
/// The arguments are the graph's inputs, then its outputs but for the last `updated`, which replace
/// the inputs from `first_updated` on.
Plan make_plan(const ir::Graph& graph, std::size_t first_updated, std::size_t updated,
               Target target = Target::cpu, bool is_small = false);

/// Whether a loop or a branch does so little at a time that a GPU runs it all in one thread.
bool runs_in_one_thread(const Step& step);
/// Whether the step is a loop that looks for an interrupt in every turn. Only the briefest do not.
bool is_interruptible(const Step& step, Target target);
/// A rough count of simple operations.
std::int64_t cost_of(const Expr& expr);
using ir::estimate;
/// Rounded up to a cache line.
Size padded_bytes(const Size& bytes);

}  // namespace croton::passes
