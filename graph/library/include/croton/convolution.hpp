#pragma once

// Data is laid out as [batch, channels, spatial...], with one to three spatial axes.

#include <initializer_list>

#include "croton/tensor.hpp"

namespace croton {

/// One number for each spatial axis, or one for all.
struct PerAxis {
  std::vector<std::int64_t> values;

  PerAxis() = default;
  PerAxis(std::int64_t all) : values{all} {}
  PerAxis(std::initializer_list<std::int64_t> each) : values(each) {}
  PerAxis(std::vector<std::int64_t> each) : values(std::move(each)) {}
};

/// How far to extend each spatial axis at its two ends.
struct Padding {
  PerAxis before = 0;
  PerAxis after = 0;
  /// "valid" for none; or "same", for as many results as inputs over the stride, rounded up, with
  /// any odd element after. Empty to use the numbers.
  std::string rule;

  Padding() = default;
  template <std::integral T>
  Padding(T all) : Padding(PerAxis(all)) {}
  Padding(std::initializer_list<std::int64_t> each) : Padding(PerAxis(each)) {}
  explicit Padding(const PerAxis& both) : before(both), after(both) {}
  /// A (before, after) pair for each axis, or one for all.
  Padding(const std::vector<std::pair<std::int64_t, std::int64_t>>& pairs);
  Padding(std::initializer_list<std::pair<std::int64_t, std::int64_t>> pairs)
      : Padding(std::vector(pairs)) {}
  Padding(std::string name) : rule(std::move(name)) {}
  Padding(const char* name) : rule(name) {}
};

struct ConvOptions {
  PerAxis stride = 1;
  Padding padding;
  PerAxis dilation = 1;
  std::int64_t groups = 1;
};
/// Cross-correlation with a kernel of [out channels, in channels / groups, spatial...].
Tensor conv(const Operand& x, const Operand& kernel, const ConvOptions& options = {});

struct ConvTransposeOptions {
  PerAxis stride = 1;
  /// What is cut from the result. "same" leaves the input's size times the stride.
  Padding padding;
  /// Lengthens the result at its end, by less than the stride or the dilation.
  PerAxis output_padding = 0;
  PerAxis dilation = 1;
  std::int64_t groups = 1;
};
/// The adjoint of conv, with a kernel of [in channels, out channels / groups, spatial...].
Tensor conv_transpose(const Operand& x, const Operand& kernel,
                      const ConvTransposeOptions& options = {});

struct DeformConvOptions {
  PerAxis stride = 1;
  Padding padding;
  PerAxis dilation = 1;
  std::int64_t groups = 1;
  /// The channels fall into this many groups, each with offsets of its own.
  std::int64_t offset_groups = 1;
  /// Weights of the samples: [batch, offset_groups * taps, result's spatial...].
  Tensor mask;
};
/// A convolution whose taps are moved, and read by linear interpolation with zeros outside.
/// `offset` is [batch, offset_groups * taps * spatial axes, result's spatial...].
Tensor deform_conv(const Operand& x, const Operand& kernel, const Operand& offset,
                   const DeformConvOptions& options = {});

}  // namespace croton
