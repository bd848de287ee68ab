#include "croton/error.hpp"

#include <fmt/core.h>

namespace croton {

Error::Error(Site site, const std::string& message)
    : Error(site.file != nullptr ? fmt::format("{}:{}: {}", site.file, site.line, message)
                                 : message) {}

}  // namespace croton
