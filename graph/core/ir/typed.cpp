#include "ir/typed.hpp"

#include <cstring>

#include "ir/origin.hpp"

namespace croton::ir {

bool Fields::operator==(const Fields& other) const {
  return axes == other.axes && integers == other.integers && sizes == other.sizes &&
         name == other.name && value.size() == other.value.size() &&
         value.dtype() == other.value.dtype() && value.shape() == other.value.shape() &&
         (value.size() == 0 || value.data() == other.value.data() ||
          std::memcmp(value.data(), other.value.data(), value.nbytes()) == 0);
}

void FieldReader::take(double& value) {
  const Array& given = fields_.value;
  value = given.size() == 1 && given.dtype() == float64 ? given.values<double>()[0] : 0;
}

void Typed::fail_other_type() { fail<Error>("a node lacks the attributes that were asked for"); }

const Fields& Typed::no_fields() {
  static const auto* const none = new Fields;  // Never destroyed, since graphs may outlive it.
  return *none;
}

}  // namespace croton::ir
