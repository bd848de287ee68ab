#pragma once

#include "host/fork_safe_mutex.hpp"
#include "program/program.hpp"
#include "weights/weights.hpp"

namespace croton::compiler {

struct Plans;

/// Where a call's buffers of shared values come from.
enum class Weights : std::uint8_t {
  /// The values themselves, which the caller has locked.
  locked,
  /// Copies, which are the same in every call.
  copied,
};

/// The values that a call takes besides the program's inputs. They are made before the first call,
/// and again when a shared value has changed.
class Preparation {
 public:
  /// Takes the program's inputs, and then the results.
  using Code = std::function<void(void* const* buffers, std::span<const std::int64_t> sizes)>;
  struct Values {
    std::uint64_t version = 0;
    std::vector<void*> addresses;
    std::vector<std::shared_ptr<const void>> owners;
  };

  /// Describes the values in numbers, which the cache keeps with the code.
  static std::vector<std::int64_t> table_for(const Plans& plans);
  Preparation(const ir::Program& program, const std::int64_t* table);

  bool is_empty() const { return computed_bytes_.empty() && packed_.empty(); }
  bool needs_code() const { return !computed_bytes_.empty(); }
  void set_code(Code code) { code_ = std::move(code); }
  /// Whether calls read this shared value only in panels, and so need no buffer for it.
  bool replaces(std::size_t shared) const { return is_replaced_[shared]; }
  /// Packs those values one by one, and frees their plain arrays. Hold none of their locks.
  void free_replaced() const;
  std::shared_ptr<const Values> values(void* const* buffers, std::span<const std::int64_t> sizes,
                                       Weights weights) const;

 private:
  /// Null for a constant.
  ir::SharedState* state_of(const passes::PackedInput& entry) const;
  void compute(void* const* buffers, std::span<const std::int64_t> sizes, Values& values) const;

  const ir::Program& program_;
  std::vector<std::int64_t> computed_bytes_;
  std::vector<passes::PackedInput> packed_;
  std::vector<bool> is_replaced_;
  Code code_;
  mutable runtime::SharedMutex mutex_;
  mutable std::shared_ptr<const Values> latest_;
};

}  // namespace croton::compiler
