// The functions of the stand-in for libcudnn.so.9. Algorithm number n needs n * 1000 bytes.

#include "cudnn.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "gpu/algorithm_report.hpp"

using namespace croton;
using namespace croton::stand_in;
using runtime::gpu::AlgorithmReport;

namespace {

using Tensor = TensorDescriptor;
using Windows = WindowDescriptor;

enum class Method : std::uint8_t { missing, general, varying, fft, winograd };

const std::vector<Method>& methods_of(Direction direction) {
  using enum Method;
  static const std::vector<Method> kMethods[] = {
      {general, general, general, missing, fft, fft, winograd, winograd},
      {varying, general, fft, varying, missing, winograd, fft},
      {varying, general, fft, fft, winograd, winograd}};
  return kMethods[static_cast<int>(direction)];
}

const char* title_of(Direction direction) {
  return std::array{"fwd", "bwd_filter", "bwd_data"}[static_cast<int>(direction)];
}

bool is_listed(std::string_view name, int algorithm) {
  return std::ranges::count(setting(name), algorithm) > 0;
}

bool all_equal(const Extents& values, std::int64_t wanted) {
  return std::ranges::count(values, wanted) == std::ssize(values);
}

Extents output_shape(const Windows& windows, const Tensor& x, const Tensor& w) {
  Extents shape = windows.slid(x.shape, {w.shape.begin() + 2, w.shape.end()});
  shape[1] = w.shape[0];
  return shape;
}

int check(const Convolution& c, int algorithm, std::size_t* bytes) {
  const Windows& windows = c.windows;
  if (c.y.shape != output_shape(windows, c.x, c.w) ||
      c.x.shape[1] != c.w.shape[1] * windows.groups || c.w.shape[0] % windows.groups != 0 ||
      c.x.dtype != c.w.dtype || c.x.dtype != c.y.dtype ||
      windows.precision != (c.x.dtype == float64 ? float64 : float32))
    return kBadParameter;
  const Method method = methods_of(c.direction).at(algorithm);
  const bool plain = all_equal(windows.stride, 1) && all_equal(windows.dilation, 1);
  if (method == Method::missing || (method >= Method::fft && !plain) ||
      (method == Method::winograd && !all_equal(c.lengths(), 3)))
    return kNotSupported;
  *bytes = static_cast<std::size_t>(algorithm) * 1000;
  return setting_or("fail_query", kSuccess);
}

/// Lists the algorithms of the setting `first`, then the others by number.
int report(const Convolution& c, std::string_view first, std::size_t workspace, int most,
           int* count, AlgorithmReport* reports) {
  std::vector<int> order = setting(first);
  const int total = static_cast<int>(methods_of(c.direction).size());
  std::erase_if(order, [&](int algorithm) { return algorithm >= total; });
  for (int algorithm = 0; algorithm < total; ++algorithm) {
    if (!is_listed(first, algorithm)) order.push_back(algorithm);
  }
  *count = std::min(most, total);
  for (int i = 0; i < *count; ++i) {
    AlgorithmReport& one = reports[i] = {.algo = order[i], .time = static_cast<float>(i + 1)};
    one.status = check(c, one.algo, &one.memory);
    if (one.memory > workspace) one.status = kBadParameter;
    one.determinism =
        methods_of(c.direction)[one.algo] != Method::varying && !is_listed("varying", one.algo);
    one.mathType = c.windows.math;
  }
  for (const int algorithm : setting("fastest_in_tf32")) {
    if (*count == most) break;
    reports[*count] = {.algo = algorithm, .determinism = 1};
    std::rotate(reports, reports + *count, reports + *count + 1);
    ++*count;
  }
  return kSuccess;
}

int estimate(const Convolution& c, int most, int* count, AlgorithmReport* reports) {
  record(fmt::format("estimate direction={}", title_of(c.direction)));
  return report(c, "estimate", SIZE_MAX, most, count, reports);
}

int race(const Handle* handle, const Convolution& c, int most, int* count, AlgorithmReport* reports,
         std::size_t workspace) {
  record(fmt::format("race direction={} workspace={}", title_of(c.direction), workspace));
  if (synchronize(handle->stream) != 0) return kFailed;
  return report(c, "fastest", workspace, most, count, reports);
}

int run(const Handle* handle, const Convolution& c, const void* x, const void* w, const void* y,
        int algorithm, void* workspace, std::size_t bytes, const void* alpha, const void* beta) {
  std::size_t needed = 0;
  int status = check(c, algorithm, &needed);
  if (bytes < needed || !overwrites(alpha, beta, c.x.dtype)) status = kBadParameter;
  if (is_listed("refuse", algorithm)) status = kNotSupported;
  status = setting_or("fail", status);
  record(fmt::format("{} algorithm={} status={} dtype={} math={} input={} padding={} groups={}",
                     title_of(c.direction), algorithm, status, name_of(c.x.dtype), c.windows.math,
                     fmt::join(c.x.shape, "x"), fmt::join(c.windows.padding, "x"),
                     c.windows.groups));
  if (status != kSuccess) return status;
  enqueue(handle->stream, [=] {
    if (needed > 0) std::memset(on_host(workspace, bytes), 0xff, needed);
    c.compute(x, w, y, methods_of(c.direction).at(algorithm) >= Method::fft);
  });
  return kSuccess;
}

template <class Object>
int create(Object** object) {
  *object = new Object;
  return kSuccess;
}

template <class Object>
int destroy(Object* object) {
  delete object;
  return kSuccess;
}

int give(const Extents& shape, int* to) {
  std::ranges::copy(shape, to);
  return kSuccess;
}

}  // namespace

extern "C" {

std::size_t cudnnGetVersion() { return setting_or("version", 91900); }
const char* cudnnGetErrorString(int status) {
  return status == kFailed ? "CUDNN_STATUS_EXECUTION_FAILED" : "another status";
}

int cudnnCreate(Handle** handle) {
  const int status = setting_or("start", kSuccess);
  return status != kSuccess ? status : create(handle);
}
int cudnnDestroy(Handle* handle) { return destroy(handle); }
int cudnnSetStream(Handle* handle, void* stream) {
  handle->stream = stream;
  return kSuccess;
}

int cudnnCreateTensorDescriptor(Tensor** tensor) { return create(tensor); }
int cudnnCreateFilterDescriptor(Tensor** filter) { return create(filter); }
int cudnnCreateConvolutionDescriptor(Windows** windows) { return create(windows); }
int cudnnCreatePoolingDescriptor(Windows** windows) { return create(windows); }
int cudnnDestroyTensorDescriptor(Tensor* tensor) { return destroy(tensor); }
int cudnnDestroyFilterDescriptor(Tensor* filter) { return destroy(filter); }
int cudnnDestroyConvolutionDescriptor(Windows* windows) { return destroy(windows); }
int cudnnDestroyPoolingDescriptor(Windows* windows) { return destroy(windows); }

int cudnnSetFilterNdDescriptor(Tensor* filter, int type, int format, int rank, const int* sizes) {
  *filter = {dtype_numbered(type), {sizes, sizes + rank}, format == 1};
  return format <= 1 && rank >= 4 && std::ranges::min(filter->shape) > 0 ? kSuccess : kBadParameter;
}

int cudnnSetTensorNdDescriptor(Tensor* tensor, int type, int rank, const int* sizes,
                               const int* strides) {
  if (const int status = cudnnSetFilterNdDescriptor(tensor, type, 0, rank, sizes)) return status;
  const Extents given(strides, strides + rank);
  tensor->channels_last = tensor->strides() != given;
  return tensor->strides() == given ? kSuccess : kNotSupported;
}

int cudnnSetConvolutionNdDescriptor(Windows* windows, int rank, const int* padding,
                                    const int* stride, const int* dilation, int mode, int type) {
  windows->padding = {padding, padding + rank};
  windows->stride = {stride, stride + rank};
  windows->dilation = {dilation, dilation + rank};
  windows->precision = dtype_numbered(type);
  return mode == 1 ? kSuccess : kNotSupported;
}

int cudnnSetConvolutionGroupCount(Windows* windows, int groups) {
  windows->groups = groups;
  return kSuccess;
}

int cudnnSetConvolutionMathType(Windows* windows, int math) {
  windows->math = math;
  return math < (cudnnGetVersion() < 8000 ? 3 : 4) ? kSuccess : kBadParameter;
}

int cudnnGetConvolutionNdForwardOutputDim(Windows* windows, Tensor* x, Tensor* w, int, int* shape) {
  return give(output_shape(*windows, *x, *w), shape);
}

int cudnnSetPoolingNdDescriptor(Windows* windows, int mode, int keeps_nan, int rank,
                                const int* window, const int* padding, const int* stride) {
  *windows = {.padding = {padding, padding + rank},
              .stride = {stride, stride + rank},
              .dilation = Extents(rank, 1),
              .window = {window, window + rank},
              .mode = mode};
  return keeps_nan == 1 && mode < 3 ? kSuccess : kNotSupported;
}

int cudnnGetPoolingNdForwardOutputDim(Windows* windows, Tensor* x, int, int* shape) {
  return give(windows->slid(x->shape, windows->window), shape);
}

int cudnnPoolingForward(Handle* handle, Windows* windows, const void* alpha, Tensor* x,
                        const void* x_data, const void* beta, Tensor* y, void* y_data) {
  const bool valid =
      y->shape == windows->slid(x->shape, windows->window) && overwrites(alpha, beta, x->dtype);
  const int status = setting_or("fail", valid ? kSuccess : kBadParameter);
  record(fmt::format("pooling mode={} status={} dtype={} input={}", windows->mode, status,
                     name_of(x->dtype), fmt::join(x->shape, "x")));
  if (status != kSuccess) return status;
  enqueue(handle->stream,
          [=, how = *windows, from = *x, to = *y] { pool(how, from, x_data, to, y_data); });
  return kSuccess;
}

int cudnnGetConvolutionForwardWorkspaceSize(Handle*, Tensor* x, Tensor* w, Windows* windows,
                                            Tensor* y, int algorithm, std::size_t* bytes) {
  return check({Direction::forward, *x, *w, *y, *windows}, algorithm, bytes);
}

int cudnnGetConvolutionBackwardFilterWorkspaceSize(Handle*, Tensor* x, Tensor* y, Windows* windows,
                                                   Tensor* w, int algorithm, std::size_t* bytes) {
  return check({Direction::filter, *x, *w, *y, *windows}, algorithm, bytes);
}

int cudnnGetConvolutionBackwardDataWorkspaceSize(Handle*, Tensor* w, Tensor* y, Windows* windows,
                                                 Tensor* x, int algorithm, std::size_t* bytes) {
  return check({Direction::data, *x, *w, *y, *windows}, algorithm, bytes);
}

int cudnnGetConvolutionForwardAlgorithm_v7(Handle*, Tensor* x, Tensor* w, Windows* windows,
                                           Tensor* y, int most, int* count,
                                           AlgorithmReport* reports) {
  return estimate({Direction::forward, *x, *w, *y, *windows}, most, count, reports);
}

int cudnnGetConvolutionBackwardFilterAlgorithm_v7(Handle*, Tensor* x, Tensor* y, Windows* windows,
                                                  Tensor* w, int most, int* count,
                                                  AlgorithmReport* reports) {
  return estimate({Direction::filter, *x, *w, *y, *windows}, most, count, reports);
}

int cudnnGetConvolutionBackwardDataAlgorithm_v7(Handle*, Tensor* w, Tensor* y, Windows* windows,
                                                Tensor* x, int most, int* count,
                                                AlgorithmReport* reports) {
  return estimate({Direction::data, *x, *w, *y, *windows}, most, count, reports);
}

int cudnnFindConvolutionForwardAlgorithmEx(Handle* handle, Tensor* x, const void*, Tensor* w,
                                           const void*, Windows* windows, Tensor* y, void*,
                                           int most, int* count, AlgorithmReport* reports, void*,
                                           std::size_t bytes) {
  return race(handle, {Direction::forward, *x, *w, *y, *windows}, most, count, reports, bytes);
}

int cudnnFindConvolutionBackwardFilterAlgorithmEx(Handle* handle, Tensor* x, const void*, Tensor* y,
                                                  const void*, Windows* windows, Tensor* w, void*,
                                                  int most, int* count, AlgorithmReport* reports,
                                                  void*, std::size_t bytes) {
  return race(handle, {Direction::filter, *x, *w, *y, *windows}, most, count, reports, bytes);
}

int cudnnFindConvolutionBackwardDataAlgorithmEx(Handle* handle, Tensor* w, const void*, Tensor* y,
                                                const void*, Windows* windows, Tensor* x, void*,
                                                int most, int* count, AlgorithmReport* reports,
                                                void*, std::size_t bytes) {
  return race(handle, {Direction::data, *x, *w, *y, *windows}, most, count, reports, bytes);
}

int cudnnConvolutionForward(Handle* handle, const void* alpha, Tensor* x, const void* x_data,
                            Tensor* w, const void* w_data, Windows* windows, int algorithm,
                            void* workspace, std::size_t bytes, const void* beta, Tensor* y,
                            void* y_data) {
  return run(handle, {Direction::forward, *x, *w, *y, *windows}, x_data, w_data, y_data, algorithm,
             workspace, bytes, alpha, beta);
}

int cudnnConvolutionBackwardFilter(Handle* handle, const void* alpha, Tensor* x, const void* x_data,
                                   Tensor* y, const void* y_data, Windows* windows, int algorithm,
                                   void* workspace, std::size_t bytes, const void* beta, Tensor* w,
                                   void* w_data) {
  return run(handle, {Direction::filter, *x, *w, *y, *windows}, x_data, w_data, y_data, algorithm,
             workspace, bytes, alpha, beta);
}

int cudnnConvolutionBackwardData(Handle* handle, const void* alpha, Tensor* w, const void* w_data,
                                 Tensor* y, const void* y_data, Windows* windows, int algorithm,
                                 void* workspace, std::size_t bytes, const void* beta, Tensor* x,
                                 void* x_data) {
  return run(handle, {Direction::data, *x, *w, *y, *windows}, x_data, w_data, y_data, algorithm,
             workspace, bytes, alpha, beta);
}

}  // extern "C"
