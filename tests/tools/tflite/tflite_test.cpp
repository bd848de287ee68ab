#include <doctest/doctest.h>

#include <sstream>

#include "croton/croton.hpp"

namespace ct = croton;

TEST_CASE("a function goes through a TFLite model and back") {
  const ct::Tensor x = ct::tensor("x", {"n", 2}, ct::float32);
  const ct::Shared w = ct::shared(ct::Array::from(std::vector{1.0F, -2.0F}, {2, 1}));
  std::stringstream file;
  ct::tflite::save(ct::function({x}, {ct::relu(ct::matmul(x, w))}), file, {.output_names = {"y"}});

  const ct::Function f = ct::tflite::load(file, {.dynamic = true, .mode = ct::Mode::interpret});
  CHECK(f.inputs()[0].shape() == ct::Shape{"batch", 2});
  const ct::Array y = f({ct::Array::from(std::vector{3.0F, 1.0F, 1.0F, 3.0F}, {2, 2})})["y"];
  CHECK(y.values<float>()[0] == 1);
  CHECK(y.values<float>()[1] == 0);
}

TEST_CASE("a stream that holds no TFLite model is a FormatError") {
  std::stringstream file("no model");
  CHECK_THROWS_AS(ct::tflite::load(file), ct::FormatError);
}
