#pragma once

#include "gpu/launch.hpp"
#include "gpu/samples.hpp"

namespace croton::codegen {

/// A step of passes::is_attention, with its operands in the order of ct_lib_attention.
struct Attention {
  explicit Attention(const passes::Step& step);

  /// A ct_lib_attention.
  Shape call() const;
  /// Whatever is not finite in the operands spoils some of these.
  std::vector<Sample> samples() const;
  void add_kernel(Launches& launches) const;

  const Shape& arguments;
  std::vector<passes::BufferId> buffers;
  /// By batch, head, position and feature.
  std::vector<passes::Offset> places;
};

}  // namespace croton::codegen
