// The spellings that only C++ has. The Python tests check the values against SciPy.

#include "croton/sparse.hpp"

#include <doctest/doctest.h>

#include "croton/elementwise.hpp"
#include "croton/function.hpp"

namespace ct = croton;

TEST_CASE("sparse matrices have operators") {
  using Values = std::vector<double>;
  const auto integers = [](const std::vector<int>& list) { return ct::Array::from(list); };
  // [[1, 0], [2, 3]]
  const ct::sparse::Matrix a(ct::Array::from(Values{1, 2, 3}), integers({0, 1, 1}),
                             integers({0, 2, 3}), {2, 2});
  const ct::sparse::Matrix squares =
      a.map([](const ct::Tensor& values) { return values * values; });
  const ct::sparse::Matrix mixed = 2 * a + a.transpose() - a * squares / 2 + -a;
  const ct::Function f = ct::function({}, {matmul(mixed, ct::Array::from(Values{1, 10}))},
                                      {.mode = ct::Mode::interpret});
  const ct::Array result = f(std::vector<ct::Array>{})[0];
  CHECK(std::ranges::equal(result.values<double>(), Values{21.5, -77}));
  CHECK(mixed.indptr() == std::vector{0, 2, 4});
}
