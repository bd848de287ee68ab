#pragma once

#include <memory>
#include <string>

#include "host/library.hpp"

/// The memory cache: finds the libraries that are still in use, and keeps none of them loaded.
namespace croton::compiler::resident {

std::shared_ptr<runtime::Library> find(const std::string& key);
void remember(const std::string& key, const std::shared_ptr<runtime::Library>& library);
void forget_all();

}  // namespace croton::compiler::resident
