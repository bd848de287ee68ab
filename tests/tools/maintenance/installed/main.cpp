// A program from outside the project, which sees only what is installed.

#include <croton/croton.hpp>
#include <cstdio>

namespace ct = croton;

int main() {
  try {
    const ct::Tensor x = ct::tensor("x", {"n"}, ct::float64);
    const ct::Function slope = ct::function({x}, {ct::grad(ct::sum(x * x), x)});
    slope.save("slope.croton");
    std::printf("%g\n", slope({ct::Array::from(std::vector{1.0, 2.5})})[0].values<double>()[1]);
    ct::load("missing.croton");
  } catch (const ct::Error& error) {
    std::puts(error.what());
  }
}
