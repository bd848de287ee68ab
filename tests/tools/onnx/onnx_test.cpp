#include <doctest/doctest.h>

#include <sstream>

#include "croton/croton.hpp"

namespace ct = croton;

TEST_CASE("a function goes through an ONNX model and back") {
  const ct::Tensor x = ct::tensor("x", {"n"});
  const ct::Tensor shift = ct::scalar("shift");
  const ct::Tensor cost = ct::sum(x * x * ct::shared(ct::Array::scalar(3.0), "scale"));
  std::stringstream file;
  ct::onnx::save(ct::function({x, shift}, {ct::grad(cost, x) + shift}), file);

  const ct::Function f = ct::onnx::load(file, {.shapes = {{"x", {2}}},
                                               .constants = {{"shift", ct::Array::scalar(0.5)}},
                                               .mode = ct::Mode::interpret});
  REQUIRE(f.inputs().size() == 1);
  CHECK(f.outputs()[0].shape() == ct::Shape{2});
  CHECK(f.shared().at(0).name() == "scale");
  const ct::Array slope = f({ct::Array::from(std::vector{1.0, -2.0})})[0];
  CHECK(slope.values<double>()[0] == 6.5);
  CHECK(slope.values<double>()[1] == -11.5);
}

TEST_CASE("a stream that holds no model is a FormatError") {
  std::stringstream file("no model");
  CHECK_THROWS_AS(ct::onnx::load(file), ct::FormatError);
}
