// Fourier transforms. TFLite has one only for real signals whose length is a power of two, so any
// other is a product with the transform's matrix.

#include <bit>
#include <numbers>

#include "signal/fourier.hpp"
#include "tflite/export/writer.hpp"

namespace croton::tflite {
namespace {

constexpr std::int64_t kLongestByMatrix = 2048;

Tensors by_operator(Writer& writer, const Tensor& rows, const signal::Transform& transform) {
  const ir::Type type{float32,
                      ir::joined(ir::part(rows.shape(), 0, rows.ndim() - 1), {transform.bins()})};
  Layout layout = ir::axis_range(rows.ndim());
  layout.insert(layout.end() - 1, kFiller);
  Slot spectra = slot_for(type, layout);
  spectra.is_complex = true;
  const int slot = writer.add(
      "RFFT2D", {writer.plain(rows, layout), writer.sizes({1, transform.length})}, spectra);
  const auto part = [&](const char* op) {
    return writer.adopt({writer.add(op, {slot}, slot_for(type, layout)), layout}, type);
  };
  return {part("REAL"), part("IMAG")};
}

Tensors by_matrix(const Tensors& rows, const signal::Transform& transform) {
  const Shape shape{transform.length, transform.bins()};
  const Tensor turns =
      ir::cast(ir::iota(shape, 0) * ir::iota(shape, 1) % transform.length, float64) /
      transform.length;
  const Tensor angles = transform.is_adjoint ? matrix_transpose(turns) * (2 * std::numbers::pi)
                                             : turns * (-2 * std::numbers::pi);
  const auto times = [&](const Tensor& part, const Tensor& matrix) {
    return matmul(part, ir::cast(matrix, part.dtype()));
  };
  if (rows.size() == 1) return {times(rows[0], cos(angles)), times(rows[0], sin(angles))};
  const Tensor real = times(rows[0], cos(angles)) - times(rows[1], sin(angles));
  if (transform.is_real) return {real};
  return {real, times(rows[0], sin(angles)) + times(rows[1], cos(angles))};
}

}  // namespace

Tensors fourier_for_tflite(Writer& writer, const ir::Node& node) {
  if (node.primitive != &signal::kFourier) return {};
  const auto& options = node.get<signal::Fourier>();
  const std::int64_t length = options.length.is_static() ? options.length.value() : INT64_MAX;
  const bool has_operator =
      options.parts() == 1 && length > 1 && std::has_single_bit(static_cast<std::uint64_t>(length));
  if (!has_operator && length > kLongestByMatrix) {
    ir::fail<Error>("TFLite needs a fixed length: at most {}, or a power of two for a real signal",
                    kLongestByMatrix);
  }
  return signal::fourier_by_rows(node.inputs, options, [&](const Tensors& rows) {
    return has_operator ? by_operator(writer, rows[0], options) : by_matrix(rows, options);
  });
}

}  // namespace croton::tflite
