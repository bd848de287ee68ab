// Trains a multilayer perceptron on Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017).
// The loss, its gradient and the Adam update are one compiled function.

#include <fmt/core.h>
#include <unistd.h>
#include <zlib.h>

#include <chrono>
#include <cmath>
#include <croton/croton.hpp>
#include <cstdio>
#include <numeric>
#include <random>

namespace ct = croton;

namespace {

constexpr std::int64_t kPixels = std::int64_t{28} * 28;
constexpr std::int64_t kBatch = 128;
constexpr int kEpochs = 8;
constexpr double kTargetAccuracy = 0.87;

/// The bytes of a gzipped IDX file, after its header of `rank` sizes.
ct::Array read_idx(const std::string& path, int rank) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw ct::Error("cannot open " + path + ": install Debian's dataset-fashion-mnist");
  const auto read = [&](void* to, std::size_t bytes) {
    if (gzfread(to, 1, bytes, file.get()) != bytes) throw ct::FormatError(path + " is truncated");
  };
  const auto read_number = [&] {
    unsigned char bytes[4];
    read(bytes, sizeof bytes);
    return std::accumulate(bytes, bytes + 4, std::int64_t{0},
                           [](auto sum, auto byte) { return sum * 256 + byte; });
  };
  if (read_number() != 0x800 + rank) throw ct::FormatError(path + " is not an IDX file of bytes");
  std::vector<std::int64_t> shape(rank);
  for (std::int64_t& size : shape) size = read_number();
  ct::Array array = ct::Array::empty(ct::uint8, shape);
  read(array.data(), array.nbytes());
  return array;
}

struct Dataset {
  Dataset(const std::string& folder, const std::string& part)
      : images(read_idx(folder + "/" + part + "-images-idx3-ubyte.gz", 3)),
        labels(read_idx(folder + "/" + part + "-labels-idx1-ubyte.gz", 1)) {
    images = images.reshape({labels.size(), kPixels});
  }

  ct::Array images;
  ct::Array labels;
};

class Perceptron {
 public:
  Perceptron(const std::vector<std::int64_t>& widths, std::mt19937& random) {
    for (std::size_t i = 0; i + 1 < widths.size(); ++i) {
      std::normal_distribution<float> normal(0, std::sqrt(2.0F / static_cast<float>(widths[i])));
      const ct::Array weights = ct::Array::empty(ct::float32, {widths[i], widths[i + 1]});
      for (float& weight : weights.values<float>()) weight = normal(random);
      parameters.push_back(ct::shared(weights));
      parameters.push_back(ct::shared(ct::Array::zeros(ct::float32, {widths[i + 1]})));
    }
  }

  ct::Tensor operator()(const ct::Tensor& images) const {
    ct::Tensor x = images.astype(ct::float32) / 255;
    for (std::size_t i = 0; i < parameters.size(); i += 2) {
      x = ct::matmul(i == 0 ? x : ct::relu(x), parameters[i]) + parameters[i + 1];
    }
    return x;
  }

  ct::Tensors parameters;
};

ct::TensorPairs adam(const ct::Tensor& loss, const ct::Tensors& parameters,
                     const ct::Tensor& rate) {
  const ct::Tensor steps = ct::shared(ct::Array::scalar(1.0F));
  const ct::Tensor scale = rate * ct::sqrt(1 - ct::pow(0.999, steps)) / (1 - ct::pow(0.9, steps));
  ct::TensorPairs updates{{steps, steps + 1}};
  const ct::Tensors gradients = ct::grad(loss, parameters);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const ct::Array zeros =
        ct::Array::zeros(ct::float32, ct::Shared(parameters[i]).get_value().shape());
    const ct::Tensor mean = ct::shared(zeros);
    const ct::Tensor square = ct::shared(zeros);
    const ct::Tensor new_mean = 0.9 * mean + 0.1 * gradients[i];
    const ct::Tensor new_square = 0.999 * square + 0.001 * gradients[i] * gradients[i];
    updates.emplace_back(mean, new_mean);
    updates.emplace_back(square, new_square);
    updates.emplace_back(parameters[i],
                         parameters[i] - scale * new_mean / (ct::sqrt(new_square) + 1e-8));
  }
  return updates;
}

void show_progress(int epoch, double fraction, double loss) {
  constexpr int kWidth = 30;
  const bool on_terminal = isatty(STDOUT_FILENO) != 0;
  if (!on_terminal && fraction < 1) return;
  const auto filled = static_cast<std::size_t>(fraction * kWidth);
  fmt::print("{}epoch {}/{} [{:<{}}] loss {:.3f}", on_terminal ? "\r" : "", epoch + 1, kEpochs,
             std::string(filled, '#'), kWidth, loss);
  std::fflush(stdout);
}

bool train_and_test(const std::string& folder) {
  const Dataset train(folder, "train");
  const Dataset test(folder, "t10k");
  std::mt19937 random(0);
  const Perceptron model({kPixels, 256, 128, 10}, random);

  const ct::Tensor images = ct::tensor("images", {"count", kPixels}, ct::uint8);
  const ct::Tensor labels = ct::tensor("labels", {"count"}, ct::uint8);
  const ct::Tensor batch = ct::tensor("batch", {"batch"}, ct::int64);
  const ct::Tensor rate = ct::scalar("rate", ct::float32);
  const ct::Tensor loss = ct::mean(ct::cross_entropy(model(images[batch]), labels[batch]));
  const ct::Function step = ct::function({images, labels, batch, rate}, {loss},
                                         {.updates = adam(loss, model.parameters, rate)});
  const ct::Function score =
      ct::function({images, labels}, {ct::mean(ct::argmax(model(images), {.axis = 1}) == labels)});
  const int cached =
      static_cast<int>(step.report().cache_hit()) + static_cast<int>(score.report().cache_hit());
  fmt::print("compiled {} functions, and found {} in the cache\n", 2 - cached, cached);

  std::vector<std::int64_t> order(train.labels.size());
  std::iota(order.begin(), order.end(), 0);
  const auto start = std::chrono::steady_clock::now();
  double accuracy = 0;
  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    std::ranges::shuffle(order, random);
    const ct::Array epoch_rate =
        ct::Array::scalar(2e-3F * static_cast<float>(kEpochs - epoch) / kEpochs);
    double total = 0;
    for (std::int64_t done = 0; done < std::ssize(order);) {
      const std::int64_t size = std::min(kBatch, std::ssize(order) - done);
      const ct::Array picked = ct::Array::borrow(ct::int64, {size}, &order[done]);
      total += static_cast<double>(size) *
               step({train.images, train.labels, picked, epoch_rate})[0].values<float>()[0];
      done += size;
      show_progress(epoch, static_cast<double>(done) / static_cast<double>(order.size()),
                    total / static_cast<double>(done));
    }
    accuracy = score({test.images, test.labels})[0].values<double>()[0];
    fmt::print("  test accuracy {:.2f}%\n", 100 * accuracy);
  }
  fmt::print("trained in {:.1f} s\n",
             std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return accuracy >= kTargetAccuracy;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return train_and_test(argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist") ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
