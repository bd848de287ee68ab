#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace croton::data {

bool same_but_for_case(std::string_view a, std::string_view b);

struct FoundColumns {
  std::vector<std::size_t> positions;
  /// Whether they are the elements of a vector, even if there is just one.
  bool numbered = false;
};

/// The column called `name` or `name:label`, or else those called `name__0`, `name__1` and so on,
/// as in nnabla. Case matters only if it must. Errors begin with `title`.
FoundColumns columns_named(const std::vector<std::string>& names, const std::string& name,
                           const std::string& title);
/// Those of all the names in `wanted`, each of which must have some.
std::vector<std::size_t> positions_of(const std::vector<std::string>& names,
                                      const std::vector<std::string>& wanted,
                                      const std::string& title);

}  // namespace croton::data
