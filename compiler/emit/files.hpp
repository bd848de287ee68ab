#pragma once

#include <map>
#include <string>

namespace croton::emit {

/// Makes the folder and writes the files, given by name. None is replaced until all are written,
/// and a reader never sees part of one. Throws Error.
void write_files(const std::string& folder, const std::map<std::string, std::string>& files);

}  // namespace croton::emit
