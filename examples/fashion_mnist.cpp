// Trains a multilayer perceptron on Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017).
// The loss, its gradient and the Adam update are one compiled function.
// Its argument is the folder of the data, by default that of Debian's dataset-fashion-mnist.

#include <fmt/core.h>

#include <chrono>
#include <cmath>
#include <croton/croton.hpp>
#include <cstdio>
#include <random>

namespace ct = croton;

namespace {

constexpr std::int64_t kPixels = std::int64_t{28} * 28;
constexpr std::int64_t kBatch = 128;
constexpr int kEpochs = 8;
constexpr double kTargetAccuracy = 0.87;

/// Images and their labels.
std::vector<ct::Array> read_part(const std::string& prefix) {
  const ct::Array labels = ct::data::read_idx(prefix + "-labels-idx1-ubyte.gz");
  const ct::Array images = ct::data::read_idx(prefix + "-images-idx3-ubyte.gz");
  return {images.reshape({labels.size(), kPixels}), labels};
}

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

bool train_and_test(const std::string& folder) {
  ct::data::Loader train(read_part(folder + "/train"), kBatch);
  const std::vector<ct::Array> test = read_part(folder + "/t10k");
  std::mt19937 random(0);
  const Perceptron model({kPixels, 256, 128, 10}, random);

  const ct::Tensor images = ct::tensor("images", {"batch", kPixels}, ct::uint8);
  const ct::Tensor labels = ct::tensor("labels", {"batch"}, ct::uint8);
  const ct::Tensor rate = ct::scalar("rate", ct::float32);
  const ct::Tensor loss = ct::mean(ct::cross_entropy(model(images), labels));
  const ct::Function step =
      ct::function({images, labels, rate}, {loss}, {.updates = adam(loss, model.parameters, rate)});
  const ct::Function score =
      ct::function({images, labels}, {ct::mean(ct::argmax(model(images), {.axis = 1}) == labels)});
  const int cached =
      static_cast<int>(step.report().cache_hit()) + static_cast<int>(score.report().cache_hit());
  fmt::print("compiled {} functions, and found {} in the cache\n", 2 - cached, cached);

  const auto start = std::chrono::steady_clock::now();
  double accuracy = 0;
  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    const ct::Array epoch_rate =
        ct::Array::scalar(2e-3F * static_cast<float>(kEpochs - epoch) / kEpochs);
    const std::string label = fmt::format("epoch {}/{}", epoch + 1, kEpochs);
    double total = 0;
    std::int64_t done = 0;
    for (const std::vector<ct::Array>& batch : train) {
      total += step({batch[0], batch[1], epoch_rate})[0].values<float>()[0];
      ct::data::show_progress(label, ++done, train.size());
    }
    accuracy = score(test)[0].values<double>()[0];
    fmt::print("{}  loss {:.3f}  test accuracy {:.2f}%\n", label, total / static_cast<double>(done),
               100 * accuracy);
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
