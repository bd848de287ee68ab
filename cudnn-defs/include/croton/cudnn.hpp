#pragma once

// What each version of cuDNN defines and supports, as plain data. None of it needs CUDA.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace croton::cudnn {

/// Data of `dtype`, summed in `precision`, with `ndim` spatial axes.
struct Configuration {
  std::string dtype;
  std::string precision;
  int ndim = 2;
  /// If not, cuDNN's own status decides.
  bool confirmed = true;
};

/// A condition that every spatial axis must meet.
struct Limit {
  enum class Kind : std::uint8_t {
    unit_stride,
    undilated,
    padding_below_filter,
    padded_input_at_most,
    filter_at_most,
    /// All axes have the same length, which is one of `sizes`.
    square_filter,
  };
  Kind kind = Kind::unit_stride;
  std::vector<std::int64_t> sizes;
  /// Unless 0 or empty, the limit holds only for this number of spatial axes, or this precision.
  int ndim = 0;
  std::string precision;
  /// If not, cuDNN's own status decides.
  bool confirmed = true;

  /// What the limit asks for, such as "a stride of 1".
  std::string text() const;
};

struct Algorithm {
  /// "fwd", "bwd_filter" or "bwd_data".
  std::string direction;
  std::string alias;
  /// The constant in cuDNN's header, and its value.
  std::string name;
  int value = 0;
  bool deterministic = true;
  /// All that work: any other is unsupported.
  std::vector<Configuration> configurations;
  std::vector<Limit> limits;

  /// Null if it is unsupported.
  const Configuration* configuration(std::string_view dtype, std::string_view precision,
                                     int ndim) const;
  bool works_in_3d() const;
};

/// One version's tables. A `direction` other than the three throws Error.
class Definitions {
 public:
  /// The major version that the tables describe.
  int version = 0;
  /// Empty, unless the version that was asked for is newer than these tables.
  std::string notice;
  /// By type, the value of each constant.
  std::map<std::string, std::map<std::string, int>> enums;
  /// By type, the constant that each alias stands for.
  std::map<std::string, std::map<std::string, std::string>> aliases;

  /// Those that cuDNN implements, in the order of their values.
  const std::vector<Algorithm>& algorithms(std::string_view direction) const;
  /// False for an alias that the direction lacks, and for any senseless types.
  bool supports(std::string_view direction, std::string_view alias, std::string_view dtype,
                std::string_view precision, int ndim) const;
  bool is_deterministic(std::string_view direction, std::string_view alias) const;

 private:
  friend class Editor;

  std::map<std::string, std::vector<Algorithm>, std::less<>> algorithms_;
};

/// `version` is as cudnnGetVersion() gives it: 7605 for 7.6.5, but 91900 for 9.19.0. One below 5
/// throws Error. One above the newest tables gets those, with a notice.
Definitions definitions(std::int64_t version);

}  // namespace croton::cudnn
