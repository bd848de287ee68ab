#pragma once

#include "c/nest.hpp"
#include "c/size_names.hpp"
#include "c/text.hpp"

namespace croton::codegen {

/// What all code of one translation unit shares.
struct Unit {
  Unit(passes::Plan plan, const std::vector<ir::Symbol>& parameters)
      : plan(std::move(plan)),
        support(this->plan.target == passes::Target::gpu ? Dialect::cuda : Dialect::c),
        size(support, parameters),
        counter_type(this->plan.is_small && parameters.empty() && has_short_buffers() ? "int32_t"
                                                                                      : "int64_t") {
  }

  /// The C type of a buffer's elements.
  std::string element_type(passes::BufferId buffer) {
    return support.type(plan.buffers[buffer].dtype, Lanes::one);
  }

  passes::Plan plan;
  Support support;
  SizeNames size;
  /// Of loops and of places in buffers. A microcontroller needs several instructions for 64 bits.
  std::string_view counter_type;
  /// The functions that ValueWriter keeps out of line, by name.
  std::map<std::string, std::string> outlined;
  /// The files of routines that are among them.
  std::set<const ir::SourceFile*> included;
  /// Into how many blocks the present product's rows and columns are cut. Its caller sets them.
  std::array<Size, 2> block_counts{ir::size_of(changing_symbol()), ir::size_of(changing_symbol())};

 private:
  bool has_short_buffers() const;
  static ir::Symbol changing_symbol() {
    ir::Symbol symbol = ir::fresh_symbol();
    symbol.bound = INT32_MAX;
    return symbol;
  }
};

/// The buffers that a kernel reaches through parameters, which are named p0, p1, ...
struct Pointers {
  struct Parameter {
    passes::BufferId buffer;
    bool is_written = false;
  };

  std::string pointer(passes::BufferId buffer, bool is_written);
  /// For a buffer that the kernel declares itself.
  void name_local(passes::BufferId buffer, std::string name) { locals_[buffer] = std::move(name); }

  std::vector<Parameter> parameters;

 private:
  std::unordered_map<passes::BufferId, std::size_t> positions_;
  std::unordered_map<passes::BufferId, std::string> locals_;
};

/// A C spelling from the scalar table, with its operands and functions filled in.
std::string spelled(Support& support, std::string_view spelling,
                    const std::vector<std::string>& operands, DType dtype, Lanes lanes);
/// Whether the operation on floats is so long that a call costs little beside it.
bool is_worth_outlining(const ir::ScalarOp& op);
/// The name of a function that does it. Vectors go by pointer, the result first, since their
/// calling convention depends on the compiler's flags.
std::string outlined_call(Unit& unit, const ir::ScalarOp& op, DType dtype, Lanes lanes);

/// A variable of the generated code.
struct Value {
  std::string name;
  /// For a mask, the signed integer type of its width.
  DType dtype = float64;
  /// It is declared inside this many loops.
  int level = 0;
  bool is_vector = false;
  bool is_mask = false;
};

/// Where an access lands: a scalar position, and how the lanes spread from it.
struct Address {
  std::string position;
  /// Zero if the lanes are not evenly spaced, or all in one place.
  Size stride;
  /// int64 offsets per lane, if they depend on data.
  std::optional<Value> lanes;
  int level = 0;

  bool is_vector() const { return stride != 0 || lanes; }
};

/// Writes the expressions of one stage, each once, in the outermost loop that it can stand in.
/// Loop k counts with `ik`, and `left` is the number of elements that the vectorised one has to go.
class ValueWriter {
 public:
  struct Context {
    Unit& unit;
    const Nest& nest;
    /// One more than there are loops: the code at the start of each.
    std::vector<std::string*> code;
    std::function<std::string(passes::BufferId)> pointer;
    /// Loads of a buffer that the kernel writes stay inside this many loops.
    std::function<int(passes::BufferId)> lowest_level;
    /// Loops that a buffer private to one row does not span.
    int shared_loops = 0;
    std::string left;
    int& names;
    /// Calls costly operations instead of inlining them, which compiles far faster.
    bool outlines = false;
    /// Spreads scalars over lanes where they are used, since no registers are left to hold them.
    bool is_long = false;
    /// Buffers with room for a whole last vector, which spares them masked loads and stores.
    std::set<passes::BufferId> padded;
    /// If set, and it gives any, the text to use in place of a load.
    std::function<std::string(const passes::Expr&)> preloaded;
  };

  explicit ValueWriter(Context context) : context_(std::move(context)) {}

  Value value(passes::ExprId id);
  /// Makes loads of what the statement assigns use its value instead.
  void forward(const passes::Statement& statement);
  /// For an expression that the caller has computed.
  void bind(passes::ExprId id, Value value) { values_[id] = std::move(value); }
  Address address(const passes::Offset& given, passes::BufferId buffer);

  Value as_vector(const Value& value);
  /// As it is stored: a mask becomes 0 or 1 in a byte.
  Value as_stored(const Value& value);
  /// Text for the access, which `is_vector` makes a vector even at one place.
  std::string load(passes::BufferId buffer, const Address& at, bool is_vector);
  std::string store(passes::BufferId buffer, const Address& at, const std::string& value);
  std::string store_pair(passes::BufferId buffer, const Address& at, const Value& even,
                         const Value& odd);
  /// Text for a scalar operation on numbers of `dtype`.
  std::string spell(const ir::ScalarOp& op, const std::vector<std::string>& operands, DType dtype,
                    bool is_vector);
  std::string call(std::string_view function, DType dtype, bool is_vector,
                   const std::vector<std::string>& arguments);
  std::string type(DType dtype, bool is_vector) {
    return context_.unit.support.type(dtype, lanes(is_vector));
  }
  std::string new_name() { return "v" + std::to_string(context_.names++); }

 private:
  Lanes lanes(bool is_vector) const { return is_vector ? context_.nest.lanes : Lanes::one; }
  std::string left_in(passes::BufferId buffer) const {
    return context_.padded.contains(buffer) ? Support::lane_count(context_.nest.lanes)
                                            : context_.left;
  }
  Value define(const Value& value, const std::string& text);
  Value write(const passes::Expr& expr);
  Value write_load(const passes::Expr& expr);
  /// A gather by one run of indices that lie in memory, if the load is that.
  std::optional<Value> write_listed_gather(const passes::Expr& expr);
  Value write_index(const passes::Offset& offset);
  Value write_apply(const passes::Expr& expr);
  Value write_outlined(const ir::ScalarOp& op, const std::vector<std::string>& operands,
                       Value result);
  Value write_cast(const Value& operand, DType from, DType to);
  /// The mask of a number's being non-zero.
  Value truth_of(const Value& number);
  /// A mask as wide as `dtype`.
  Value resized(const Value& mask, DType dtype);
  std::string expand(std::string_view spelling, const std::vector<std::string>& operands,
                     DType dtype, bool is_vector);

  Context context_;
  passes::IdMap<Value> values_;
  /// From a load to the value that was assigned there.
  passes::IdMap<passes::ExprId> forwarded_;
  /// By the text that defines them.
  std::unordered_map<std::string, Value> defined_;
};

}  // namespace croton::codegen
