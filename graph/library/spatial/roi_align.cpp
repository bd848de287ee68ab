#include "croton/elementwise.hpp"
#include "croton/reductions.hpp"
#include "croton/resampling.hpp"
#include "spatial/sampling.hpp"
#include "spatial/sliding.hpp"

namespace croton {
namespace {

using spatial::with_trailing_axes;

/// The boxes' bins along one axis of the image.
struct Bins {
  /// [boxes, bins]
  Tensor start;
  /// [boxes, 1]
  Tensor width;
  Size elements;
};

Bins bins_of(const Tensor& boxes, int column, std::int64_t count, const Size& elements,
             const RoiAlignOptions& options) {
  const auto edge = [&](int which) {
    return functions::slice_axis(boxes, 1, which, 1) * options.spatial_scale -
           (options.aligned ? 0.5 : 0);
  };
  const Tensor side = edge(column + 2) - edge(column);
  const Tensor width = (options.aligned ? side : maximum(side, 1)) / count;
  return {edge(column) + width * ir::iota({count}), width, elements};
}

/// A sample up to one element outside the image moves onto its edge. Any further one counts as 0.
Tensor onto_image(const Tensor& position, const Size& elements) {
  return where((position < -1) | (position > elements), -2, clip(position, 0, elements - 1));
}

/// With a fixed grid in each bin, gathers every sample.
Tensor average_samples(const Tensor& x, const Tensor& images, const Bins& rows, const Bins& columns,
                       std::int64_t ratio) {
  const Tensor steps = (ir::cast(ir::iota({ratio}), x.dtype()) + 0.5) / ratio;
  const auto positions = [&](const Bins& bins) {
    return onto_image(with_trailing_axes(bins.start, 1) + with_trailing_axes(bins.width, 1) * steps,
                      bins.elements);
  };
  const Tensor across = positions(columns);
  const Tensor samples = spatial::sample_linearly(
      ir::move_axis(x, 1, 3), {with_trailing_axes(images, 4)},
      {with_trailing_axes(positions(rows), 2),
       ir::reshape(across, {images.shape(0), 1, 1, across.shape(1), ratio})});
  return ir::move_axis(mean(samples, {.axis = {2, 4}}), 3, 1);
}

/// Each element's share of each bin's mean, [boxes, bins, elements], for a grid that suits the bin.
Tensor shares_of(const Bins& bins) {
  // Samples are more than half an element apart, so few of them come near any one element.
  constexpr int kNearby = 6;
  const Tensor width = with_trailing_axes(bins.width, 2);
  const Tensor start = with_trailing_axes(bins.start, 2);
  const Tensor count = ceil(width);
  const Tensor step = where(count > 0, width / maximum(count, 1), 1);
  const Tensor element = ir::cast(ir::iota({bins.elements, 1}), width.dtype());
  const Tensor first = clip(floor((element - 1 - start) / step - 0.5), 0, maximum(count - 1, 0));
  const Tensor sample = first + ir::iota({kNearby});
  const Tensor position = onto_image(start + (sample + 0.5) * step, bins.elements);
  const Tensor below = floor(position);
  const Tensor weight = where(below == element, 1 - (position - below),
                              where(below + 1 == element, position - below, 0));
  return sum(where(sample < count, weight, 0) / maximum(count, 1), {.axis = -1});
}

/// When the number of samples depends on the data, weighs the elements instead, axis by axis.
Tensor average_elements(const Tensor& x, const Tensor& images, const Bins& rows,
                        const Bins& columns) {
  enum : std::uint8_t { kBox, kImage, kChannel, kRow, kColumn, kRowBin, kColumnBin };
  const Tensor own_image = with_trailing_axes(images, 1) == ir::iota({x.shape(0)});
  const Tensor down = shares_of(rows);
  const Tensor chosen =
      where(with_trailing_axes(own_image, 2),
            ir::reshape(down, {images.shape(0), 1, down.shape(1), down.shape(2)}), 0);
  // Masked, so that NaN outside a box stays out of it.
  const Tensor bands = ir::contract(chosen, x,
                                    {{kBox, kImage, kRowBin, kRow},
                                     {kImage, kChannel, kRow, kColumn},
                                     {kBox, kRowBin, kChannel, kColumn}},
                                    ir::kMaskedChain);
  return ir::contract(bands, shares_of(columns),
                      {{kBox, kRowBin, kChannel, kColumn},
                       {kBox, kColumnBin, kColumn},
                       {kBox, kChannel, kRowBin, kColumnBin}},
                      ir::kMaskedChain);
}

}  // namespace

Tensor roi_align(const Operand& x, const Operand& boxes, const PerAxis& output_size,
                 const RoiAlignOptions& options) {
  const ir::PublicCall call("roi_align", x.site());
  const std::string message = fmt::format(
      "needs images [batch, channels, height, width] and boxes [count, 5], not {} and {}",
      ir::describe(x), ir::describe(boxes));
  if (x.ndim() != 4 || boxes.ndim() != 2) ir::fail<ShapeError>("{}", message);
  const auto counts = spatial::expand(output_size, 2, "output size", 1);
  const DType result = ir::quotient_type(x.dtype());
  const DType dtype = ir::working_type(result);
  const Tensor table = functions::with_size(boxes, 1, 5, message);
  const Tensor images = ir::checked_index(ir::cast(table[{Slice{}, 0}], int64), x.shape(0));
  const Bins rows = bins_of(ir::convert(table, dtype), 2, counts[0], x.shape(2), options);
  const Bins columns = bins_of(ir::convert(table, dtype), 1, counts[1], x.shape(3), options);
  const Tensor input = ir::convert(x, dtype);
  return ir::cast(options.sampling_ratio > 0
                      ? average_samples(input, images, rows, columns, options.sampling_ratio)
                      : average_elements(input, images, rows, columns),
                  result);
}

}  // namespace croton
