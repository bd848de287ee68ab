#include <algorithm>
#include <cmath>
#include <limits>

#include "cudnn.hpp"

namespace croton::stand_in {
namespace {

using runtime::Odometer;

Extents spatial(const Extents& shape) { return {shape.begin() + 2, shape.end()}; }

/// A tap that is not in the padding, as positions within one channel of the three tensors.
struct Tap {
  std::int64_t x;
  std::int64_t w;
  std::int64_t y;
};

std::vector<Tap> taps_of(const WindowDescriptor& windows, const Extents& sizes,
                         const Extents& lengths, const Extents& counts) {
  std::vector<Tap> taps;
  for (Odometer place(counts); !place.done(); place.advance()) {
    for (Odometer tap(lengths); !tap.done(); tap.advance()) {
      std::int64_t position = 0;
      bool inside = true;
      for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
        const std::int64_t at = place.index()[axis] * windows.stride[axis] +
                                tap.index()[axis] * windows.dilation[axis] - windows.padding[axis];
        inside = inside && at >= 0 && at < sizes[axis];
        position = position * sizes[axis] + at;
      }
      if (inside) taps.push_back({position, tap.position(), place.position()});
    }
  }
  return taps;
}

std::int64_t channel_size(const TensorDescriptor& tensor) {
  return runtime::element_count(spatial(tensor.shape));
}

/// The arithmetic sees every tensor with its channels first.
std::vector<double> read_tensor(const void* from, const TensorDescriptor& tensor) {
  const std::vector<double> stored = read_values(from, tensor.dtype, tensor.elements());
  const Extents strides = tensor.strides();
  std::vector<double> values;
  for (Odometer at(tensor.shape); !at.done(); at.advance())
    values.push_back(stored[at.offset(strides)]);
  return values;
}

void write_tensor(const void* to, const TensorDescriptor& tensor,
                  const std::vector<double>& values) {
  void* host = on_host(to, values.size() * itemsize(tensor.dtype));
  const Extents strides = tensor.strides();
  for (Odometer at(tensor.shape); !at.done(); at.advance())
    write_value(host, tensor.dtype, at.offset(strides), values[at.position()]);
}

double lowest_finite(DType dtype) {
  if (dtype == float16) return -65504;
  if (dtype == bfloat16) return -0x1.fep127;
  return dtype == float32 ? std::numeric_limits<float>::lowest()
                          : std::numeric_limits<double>::lowest();
}

}  // namespace

Extents TensorDescriptor::strides() const {
  if (!channels_last) return runtime::dense_strides(shape);
  Extents stored = shape;
  std::rotate(stored.begin() + 1, stored.begin() + 2, stored.end());
  Extents strides = runtime::dense_strides(stored);
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return strides;
}

Extents WindowDescriptor::slid(Extents input, const Extents& lengths) const {
  for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
    const std::int64_t span = (lengths[axis] - 1) * dilation[axis] + 1;
    input[2 + axis] = (input[2 + axis] + 2 * padding[axis] - span) / stride[axis] + 1;
  }
  return input;
}

void Convolution::compute(const void* x_data, const void* w_data, const void* y_data,
                          bool spreads) const {
  const auto values = [&](Direction giver, const TensorDescriptor& tensor, const void* data) {
    return direction == giver ? std::vector<double>(tensor.elements()) : read_tensor(data, tensor);
  };
  std::vector<double> xs = values(Direction::data, x, x_data);
  std::vector<double> ws = values(Direction::filter, w, w_data);
  std::vector<double> ys = values(Direction::forward, y, y_data);
  const std::vector<Tap> taps = taps_of(windows, spatial(x.shape), lengths(), spatial(y.shape));
  const Extents channels{x.shape[0], w.shape[0], w.shape[1]};
  for (Odometer at(channels); !at.done(); at.advance()) {
    const std::int64_t item = at.index()[0], filter = at.index()[1], channel = at.index()[2];
    const std::int64_t group = filter / (w.shape[0] / windows.groups);
    double* in = &xs[(item * x.shape[1] + group * w.shape[1] + channel) * channel_size(x)];
    double* weight = &ws[(filter * w.shape[1] + channel) * channel_size(w)];
    double* out = &ys[(item * y.shape[1] + filter) * channel_size(y)];
    for (const Tap& tap : taps) {
      switch (direction) {
        case Direction::forward: out[tap.y] += in[tap.x] * weight[tap.w]; break;
        case Direction::filter: weight[tap.w] += in[tap.x] * out[tap.y]; break;
        case Direction::data: in[tap.x] += weight[tap.w] * out[tap.y]; break;
      }
    }
  }
  std::vector<double>& result = direction == Direction::forward  ? ys
                                : direction == Direction::filter ? ws
                                                                 : xs;
  if (spreads && !std::ranges::all_of(result, [](double value) { return std::isfinite(value); }))
    std::ranges::fill(result, NAN);
  if (direction == Direction::forward) write_tensor(y_data, y, ys);
  if (direction == Direction::filter) write_tensor(w_data, w, ws);
  if (direction == Direction::data) write_tensor(x_data, x, xs);
}

void pool(const WindowDescriptor& windows, const TensorDescriptor& x, const void* x_data,
          const TensorDescriptor& y, void* y_data) {
  enum Mode : std::uint8_t { kMax, kMeanWithPadding, kMeanWithoutPadding };
  const std::vector<double> xs = read_tensor(x_data, x);
  // Users report that cuDNN's maximum starts here, and not at minus infinity.
  std::vector<double> ys(y.elements(), windows.mode == kMax ? lowest_finite(y.dtype) : 0);
  const std::vector<Tap> taps =
      taps_of(windows, spatial(x.shape), windows.window, spatial(y.shape));
  std::vector<double> divisors(channel_size(y));
  for (const Tap& tap : taps) divisors[tap.y] += 1;
  if (windows.mode == kMeanWithPadding)
    divisors.assign(divisors.size(), static_cast<double>(runtime::element_count(windows.window)));
  for (std::int64_t channel = 0; channel < x.shape[0] * x.shape[1]; ++channel) {
    const double* in = &xs[channel * channel_size(x)];
    double* out = &ys[channel * channel_size(y)];
    for (const Tap& tap : taps) {
      if (windows.mode != kMax) {
        out[tap.y] += in[tap.x];
      } else if (in[tap.x] > out[tap.y] || std::isnan(in[tap.x])) {
        out[tap.y] = in[tap.x];
      }
    }
    for (std::size_t i = 0; windows.mode != kMax && i < divisors.size(); ++i) out[i] /= divisors[i];
  }
  write_tensor(y_data, y, ys);
}

}  // namespace croton::stand_in
