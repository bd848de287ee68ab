#include "croton/random.hpp"

#include "bind.hpp"

namespace croton::python {

// Argument-dependent lookup finds the readers, so they cannot be in an unnamed namespace.

static random::Stream read(const Argument& argument, As<random::Stream>) {
  if (!kStreamClass.is_type_of(argument.value)) argument.refuse("a Stream");
  return unwrap<random::Stream>(argument.value);
}

namespace {

/// Binds a method of Stream as a function whose first argument is the stream.
template <auto kMethod, class Result, class... Parameters>
void bind_draw(const Binder& bind, const char* name,
               Result (random::Stream::* /*signature*/)(Parameters...) const) {
  bind(
      name, +[](const random::Stream& stream, Parameters... parameters) {
        return (stream.*kMethod)(parameters...);
      });
}
#define CROTON_BIND_DRAW(method) \
  bind_draw<&random::Stream::method>(bind, "Stream::" #method, &random::Stream::method)

}  // namespace

void bind_random(const Binder& bind) {
  bind("Stream::new", +[](std::uint64_t seed) { return wrap(kStreamClass, random::Stream(seed)); });
  bind(
      "Stream::keyed",
      +[](const Operand& key) { return wrap(kStreamClass, random::Stream::keyed(key)); });
  bind("random::global_stream", +[] { return wrap(kStreamClass, random::global_stream()); });
  // Another thread may hold the state for the length of a call.
  bind(
      "Stream::seed", +[](const random::Stream& stream, std::uint64_t seed) {
        const WithoutGil unlocked;
        stream.seed(seed);
      });
  bind(
      "random::seed", +[](std::uint64_t seed) {
        const WithoutGil unlocked;
        random::seed(seed);
      });
  CROTON_BIND_DRAW(state);
  CROTON_BIND_DRAW(uniform);
  CROTON_BIND_DRAW(normal);
  CROTON_BIND_DRAW(truncated_normal);
  CROTON_BIND_DRAW(exponential);
  CROTON_BIND_DRAW(gamma);
  CROTON_BIND_DRAW(beta);
  CROTON_BIND_DRAW(integers);
  CROTON_BIND_DRAW(bernoulli);
  CROTON_BIND_DRAW(binomial);
  CROTON_BIND_DRAW(categorical);
  CROTON_BIND_DRAW(permutation);
  CROTON_BIND_DRAW(loggamma);
  CROTON_BIND_DRAW(chisquare);
  CROTON_BIND_DRAW(standard_t);
  CROTON_BIND_DRAW(standard_cauchy);
  CROTON_BIND_DRAW(laplace);
  CROTON_BIND_DRAW(logistic);
  CROTON_BIND_DRAW(gumbel);
  CROTON_BIND_DRAW(lognormal);
  CROTON_BIND_DRAW(weibull);
  CROTON_BIND_DRAW(pareto);
  CROTON_BIND_DRAW(triangular);
  CROTON_BIND_DRAW(vonmises);
  CROTON_BIND_DRAW(wald);
  CROTON_BIND_DRAW(poisson);
  CROTON_BIND_DRAW(negative_binomial);
  CROTON_BIND_DRAW(geometric);
  CROTON_BIND_DRAW(hypergeometric);
  CROTON_BIND_DRAW(multinomial);
  CROTON_BIND_DRAW(dirichlet);
  CROTON_BIND_DRAW(multivariate_normal);
  CROTON_BIND_DRAW(choice);
}

}  // namespace croton::python
