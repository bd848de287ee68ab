#pragma once

#include "croton/function.hpp"
#include "function/binder.hpp"
#include "function/result_sink.hpp"

namespace croton::compiler {

/// Gets one call's results into a sink's memory: directly where it can, and else by copying.
class Delivery {
 public:
  /// The function is on `device`, and the call writes its results at `place`.
  Delivery(const ir::Program& program, ResultSink& sink, int device, int place)
      : program_(program), sink_(sink), device_(device), place_(place) {}

  /// Fills in one address per result of the program's graph.
  void make_room(const Binding& binding, void** addresses);
  /// Whether the sink has yet to be asked for room that it may not give.
  bool may_be_refused() const { return !measured_.empty() && !sink_.takes_any_shape(); }
  /// After the call. Does not use the sink.
  void copy_staged() const;
  /// Last of all: the outputs whose shapes depend on data.
  void copy_measured() const;

 private:
  struct Measured {
    std::size_t index;
    Array elements;
    Array shape;
  };

  Array room_for(std::size_t index, DType dtype, std::span<const std::int64_t> shape) const;
  /// Where to write what must end up in `target`.
  void* route_to(const Array& target);

  const ir::Program& program_;
  ResultSink& sink_;
  int device_;
  int place_;
  /// Targets, each with its source.
  std::vector<std::pair<Array, Array>> staged_;
  std::vector<Measured> measured_;
};

}  // namespace croton::compiler
