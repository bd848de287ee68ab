#pragma once

// What the layers share.

#include "croton/nn/init.hpp"
#include "functions/arguments.hpp"
#include "nn/contents.hpp"
#include "values/extents.hpp"

namespace croton::nn {

using runtime::Extents;

inline bool is_given(const Param& param) { return param.index() != 0; }
/// Refuses weights that are missing, or have another number of axes than `rank`.
Extents shape_of(const Params& params, const std::string& name, std::optional<int> rank);

/// Gives a layer its variables: new ones, or those of `from_params` if there are any.
class Variables {
 public:
  Variables(const Module& layer, const Params& given, DType dtype);

  /// Without `wanted` it is left out, unless it was given.
  void parameter(const std::string& name, const Extents& shape, const init::Initializer& first,
                 bool wanted = true);
  void buffer(const std::string& name, const Extents& shape, double first, bool wanted);
  /// Refuses anything given that the layer has no place for.
  void finish() const;

 private:
  Param take(const std::string& name, const Extents& shape);
  Array initial(const std::string& name, const Extents& shape,
                const init::Initializer& first) const;

  const Module& layer_;
  Params left_;
  bool from_params_;
  DType dtype_;
};

/// `x` in the type of the layer's weights. Integers are converted, and other floats refused.
Tensor accepted(const Tensor& x, DType dtype, const char* role = "the input");
/// `x`, whose axis must have the size that the layer was made for.
Tensor with_features(const Tensor& x, int axis, const Size& size, const char* role = "the input");
/// Halves as float32.
inline Tensor widened(const Tensor& x) { return ir::cast(x, ir::working_type(x.dtype())); }
/// x @ weight.T, plus the bias if it is defined.
Tensor affine(const Tensor& x, const Tensor& weight, const Tensor& bias);
/// Dropout as in training.
Tensor dropped(const Tensor& x, double p, const std::vector<int>& shared_axes = {});

/// Uniform within 1 / sqrt(fan), which is what most layers start from.
init::Initializer default_init(std::int64_t fan);
/// The value of a tensor that needs no input, now. It updates nothing.
Array evaluate(const Tensor& x);

// These throw for an argument out of range, or NaN.
void require_size(const char* name, std::int64_t value);
void require_fraction(const char* name, double value);
void require_nonnegative(const char* name, double value);
void require_positive(const char* name, double value);
void require_float(DType dtype);
/// Dots join names into paths, so one name cannot hold any.
void require_plain_name(const std::string& name);

/// "'a', 'b' and 7 more"
std::string listing(const std::vector<std::string>& names);
/// `saved` as a value for a variable of `type`. Floats may be rounded; nothing else is lost.
Array fitting(const Array& saved, const ir::Type& type, const std::string& name);

}  // namespace croton::nn
