#include <doctest/doctest.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <sstream>

#include "croton/croton.hpp"
#include "host/descriptor.hpp"

namespace ct = croton;

namespace {

const ct::FunctionOptions kInterpreted{.mode = ct::Mode::interpret};

ct::Function scaled_sum(double scale) {
  const ct::Tensor x = ct::vector("x");
  return ct::function({x}, {ct::sum(x) * ct::shared(ct::Array::scalar(scale))});
}

double value_of(const ct::Function& f) {
  return f({ct::Array::from(std::vector{1.0, 2.0})})[0].values<double>()[0];
}

}  // namespace

TEST_CASE("a stream holds functions among other data") {
  std::stringstream stream;
  scaled_sum(2).save(stream);
  scaled_sum(5).save(stream);
  stream << "rest";
  CHECK(value_of(ct::load(stream, kInterpreted)) == 6);
  CHECK(value_of(ct::load(stream, kInterpreted)) == 15);
  std::string rest;
  stream >> rest;
  CHECK(rest == "rest");
  CHECK_THROWS_AS(ct::load(stream), ct::FormatError);
}

TEST_CASE("a stream that fails is an error") {
  std::ofstream output;
  std::ifstream input("");
  CHECK_THROWS_WITH(scaled_sum(1).save(output, {}), "save: cannot write to the stream");
  CHECK_THROWS_WITH(ct::load(input, {}, {}), "load: cannot read from the stream");
}

TEST_CASE("a pipe is written to, not replaced") {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const ct::runtime::Descriptor reader(ends[0]);
  std::optional<ct::runtime::Descriptor> writer(ends[1]);
  scaled_sum(4).save(writer->path());
  writer.reset();
  CHECK(value_of(ct::load("/dev/fd/" + std::to_string(reader.number()), kInterpreted)) == 12);
}

TEST_CASE("what is nested too deeply to load is not saved") {
  const ct::Tensor x = ct::tensor("x", {});
  const std::function<ct::Tensors(int)> nested = [&](int depth) -> ct::Tensors {
    if (depth == 0) return {x};
    return ct::cond(x > 0, [&] { return nested(depth - 1); }, [&] { return ct::Tensors{-x}; });
  };
  std::stringstream stream;
  CHECK_THROWS_WITH(ct::function({x}, nested(257)).save(stream, {}),
                    "save: the file could not be loaded again: loops and branches nest deeper "
                    "than the limit of 256");
  CHECK(stream.str().empty());
  ct::function({x}, nested(256)).save(stream);
  CHECK(ct::load(stream).outputs().size() == 1);
}
