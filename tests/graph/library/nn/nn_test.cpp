// The C++ spellings of modules, solvers and checkpoints. Python's tests cover the mathematics.

#include <doctest/doctest.h>
#include <unistd.h>

#include <filesystem>

#include "croton/croton.hpp"

namespace ct = croton;
namespace nn = croton::nn;

namespace {

class Residual : public nn::Module {
 public:
  explicit Residual(std::int64_t width)
      : Module("Residual"),
        body_(add_module("body", nn::Sequential(nn::Linear(width, width), nn::BatchNorm(width),
                                                ct::relu, nn::Dropout(0.1)))) {
    add_parameter("gain", nn::init::constant(0.5)({width}));
  }

  ct::Tensor forward(const ct::Operand& x) const override { return x + get("gain") * body_(x); }

 private:
  nn::Sequential body_;
};

struct Run {
  explicit Run(std::uint64_t seed) {
    ct::random::seed(seed);
    model.append(nn::Linear(2, 8));
    model.append(Residual(8));
    model.append(nn::Linear(8, 1));
  }

  ct::Function step() const {
    const ct::Array x = ct::Array::from<float>({0, 0, 0, 1, 1, 0, 1, 1}, {4, 2});
    const ct::Array y = ct::Array::from<float>({0, 1, 1, 0}, {4, 1});
    const ct::Tensor loss = nn::mse_loss(model(x, {.training = true}), y);
    return ct::function({}, {loss}, {.updates = solver.updates(loss, model.parameters())});
  }

  nn::Sequential model;
  ct::solvers::AdamW solver{0.03, {.schedule = ct::solvers::warmup(5), .clip_norm = 1}};
};

float after_steps(const ct::Function& step, int count) {
  float loss = 0;
  for (int i = 0; i < count; ++i) loss = step(std::vector<ct::Array>())[0].values<float>()[0];
  return loss;
}

}  // namespace

TEST_CASE("a subclass of Module trains, and resumes with the same bits") {
  const auto path = std::filesystem::temp_directory_path() / ("croton-" + std::to_string(getpid()));
  const Run first(1);
  const ct::Function step = first.step();
  const float initial = after_steps(step, 1);
  after_steps(step, 150);
  nn::State notes{{"epoch", ct::Array::scalar(7)}};
  nn::save_checkpoint(path, {{"model", first.model}, {"solver", first.solver}, {"notes", notes}});
  const float last = after_steps(step, 5);
  CHECK(last < initial / 4);

  const Run second(2);
  nn::State loaded;
  nn::load_checkpoint(path,
                      {{"model", second.model}, {"solver", second.solver}, {"notes", loaded}});
  std::filesystem::remove(path);
  CHECK(after_steps(second.step(), 5) == last);
  CHECK(loaded.at("epoch").values<int>()[0] == 7);
  CHECK(second.model.state().at("1.body.1.num_batches_tracked").values<std::int64_t>()[0] == 156);
}

TEST_CASE("copies of a module are the same module") {
  const Residual block(3);
  const nn::Sequential model(block, [](const ct::Tensor& x) { return 2 * x; });
  model.cast(ct::float64);
  block.freeze("body");
  REQUIRE(model.named_parameters().size() == 1);
  CHECK(model.named_parameters()[0].first == "0.gain");
  CHECK(block(ct::tensor("x", {"n", 3})).dtype() == ct::float64);
  CHECK(model.summary(ct::tensor("x", {"n", 3})).find("float64[n, 3]") != std::string::npos);
  CHECK_THROWS_WITH(block.add_module("outer", model), doctest::Contains("cannot hold itself"));
  CHECK_THROWS_WITH(nn::Sequential().append(model[0]), doctest::Contains("as its own class"));
}

TEST_CASE("layers take options, and errors name the caller's line") {
  const ct::Tensor x = ct::tensor("x", {"batch", 5, 4}, ct::float32);
  const auto [output, hidden, cell] = nn::LSTM(4, 3, {.batch_first = true, .proj_size = 2})(x);
  CHECK((output.shape() == ct::Shape{"batch", 5, 2} && cell.shape() == ct::Shape{1, "batch", 3}));
  const nn::MultiheadAttention attention(4, 2, {.batch_first = true});
  CHECK((attention(x, x, x, {.is_causal = true}).weights.shape() == ct::Shape{"batch", 5, 5}));
  const nn::Conv1d conv(5, 6, 3, {.padding = "same", .weight_init = nn::init::orthogonal()});
  const auto twin = nn::ConvTranspose1d::from_params(conv.get("weight"), {}, {.padding = 1});
  nn::spectral_norm(conv);
  const nn::Sequential model(conv, twin, nn::LayerNorm({5, 4}), attention, nn::GRU(4, 4));
  CHECK((model(x).shape() == x.shape()));

  const std::string line = "nn_test.cpp:" + std::to_string(__LINE__ + 1) + ": Conv1d: the layer";
  const auto wrong = [&] { return model(x.astype(ct::float64)); };
  CHECK_THROWS_WITH_AS(wrong(), doctest::Contains(line.c_str()), ct::DTypeError);
}
