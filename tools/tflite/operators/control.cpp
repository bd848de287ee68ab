// Loops and branches. Keras writes its recurrent layers as loops.

#include "tflite/import/call.hpp"

namespace croton::tflite {
namespace {

Tensors operands_of(const Call& call, std::size_t first) {
  Tensors operands;
  for (std::size_t i = first; i < call.input_count(); ++i) operands.push_back(call.stored(i));
  return operands;
}

Tensor truth_of(const Tensors& results) {
  if (results.size() != 1 || results[0].dtype() != bool_)
    throw Error("its test must give one bool");
  return reshape(results[0], {});
}

Tensors branch(const Call& call) {
  const auto body = [&](const char* option) {
    return std::function([&call, option] {
      return call.importer().run_body(call.integer(option), operands_of(call, 1));
    });
  };
  return cond(truth_of({call.stored(0)}), body("then_graph"), body("else_graph"));
}

Tensors loop(const Call& call) {
  Importer& importer = call.importer();
  const auto test = [&](const Tensors& carries) {
    return truth_of(importer.run_body(call.integer("test_graph"), carries));
  };
  const auto step = [&](const Tensors& carries) {
    return importer.run_body(call.integer("step_graph"), carries);
  };
  Tensors carries = operands_of(call, 0);
  try {
    return while_loop(test, step, carries);
  } catch (const FormatError&) {
    throw;
  } catch (const Error&) {
    // A step may need its counter for a shape, as it does to put a row into a list of tensors.
    for (;; carries = step(carries)) {
      const onnx::Known* goes_on = importer.knowledge().find(test(carries));
      if (goes_on == nullptr || !goes_on->is_numeric() || goes_on->uses_shared) throw;
      if (!goes_on->array.values<bool>()[0]) return carries;
    }
  }
}

constexpr Row kRows[] = {{"IF", branch}, {"WHILE", loop}};

}  // namespace

std::span<const Row> control_rows() { return kRows; }

}  // namespace croton::tflite
