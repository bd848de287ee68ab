#include "croton/cudnn.hpp"

#include "bind.hpp"

namespace croton::python {
namespace {

nb::object definitions(std::int64_t version) {
  const cudnn::Definitions tables = cudnn::definitions(version);
  return write_tuple(tables.version, tables.notice, tables.enums, tables.aliases);
}

nb::object algorithms(std::int64_t version, const std::string& direction) {
  const cudnn::Definitions tables = cudnn::definitions(version);
  nb::list all;
  for (const cudnn::Algorithm& algorithm : tables.algorithms(direction)) {
    nb::list configurations;
    for (const auto& [dtype, precision, ndim, confirmed] : algorithm.configurations)
      configurations.append(write_tuple(dtype, precision, ndim, confirmed));
    nb::list limits;
    for (const cudnn::Limit& limit : algorithm.limits)
      limits.append(write_tuple(limit.text(), limit.confirmed));
    all.append(nb::make_tuple(write(algorithm.alias), write(algorithm.name), algorithm.value,
                              algorithm.deterministic, algorithm.works_in_3d(), configurations,
                              limits));
  }
  return all;
}

bool supports(std::int64_t version, const std::string& direction, const std::string& alias,
              const std::string& dtype, const std::string& precision, int ndim) {
  return cudnn::definitions(version).supports(direction, alias, dtype, precision, ndim);
}

bool is_deterministic(std::int64_t version, const std::string& direction,
                      const std::string& alias) {
  return cudnn::definitions(version).is_deterministic(direction, alias);
}

}  // namespace

void bind_cudnn(const Binder& bind) {
  bind("cudnn::definitions", definitions);
  bind("cudnn::algorithms", algorithms);
  bind("cudnn::supports", supports);
  bind("cudnn::is_deterministic", is_deterministic);
}

}  // namespace croton::python
