#include "function/saving.hpp"

#include <istream>
#include <ostream>

#include "function/callable.hpp"
#include "host/files.hpp"

namespace croton {
namespace compiler {
namespace {

FunctionOptions function_options(const LoadOptions& options) {
  return {.device = options.device,
          .mode = options.mode,
          .conv_algorithm = options.conv_algorithm,
          .deterministic = options.deterministic,
          .tf32 = options.tf32,
          .workspace_limit = options.workspace_limit,
          .memory_limit = options.memory_limit};
}

}  // namespace

std::string saved_bytes(const Function& function, bool single) {
  return saved::encode({Access::callable(function).definition, single});
}

Restored load_from(const runtime::Source& source, const std::string& title,
                   const LoadOptions& options) {
  require_valid(function_options(options));
  saved::Contents contents = saved::decode(source, title);
  try {
    return {Access::make(std::move(contents.definition), function_options(options)),
            contents.single};
  } catch (const Error& cause) {
    // The function that was saved had passed the same checks.
    ir::fail<FormatError>("{} is damaged: {}", title, cause.what());
  }
}

Restored load_from(const std::string& path, const LoadOptions& options) {
  const runtime::Source file = runtime::open_source(path);
  Restored loaded = load_from(file, "'" + path + "'", options);
  if (!runtime::read_up_to(file, 1).empty())
    ir::fail<FormatError>("'{}' is damaged: more bytes follow its end", path);
  return loaded;
}

}  // namespace compiler

void Function::save(const std::string& path, Site site) const {
  const ir::PublicCall call("save", site);
  runtime::write_atomically(path, compiler::saved_bytes(*this, outputs().size() == 1));
}

void Function::save(std::ostream& stream, Site site) const {
  const ir::PublicCall call("save", site);
  const std::string bytes = compiler::saved_bytes(*this, outputs().size() == 1);
  if (!stream.write(bytes.data(), std::ssize(bytes)).flush())
    ir::fail<Error>("cannot write to the stream");
}

Function load(const std::string& path, const LoadOptions& options, Site site) {
  const ir::PublicCall call("load", site);
  return compiler::load_from(path, options).function;
}

Function load(std::istream& stream, const LoadOptions& options, Site site) {
  const ir::PublicCall call("load", site);
  const auto read = [&](char* to, std::size_t most) -> std::size_t {
    stream.read(to, static_cast<std::streamsize>(most));
    if (stream.fail() && !stream.eof()) ir::fail<Error>("cannot read from the stream");
    return stream.gcount();
  };
  return compiler::load_from(read, "the stream", options).function;
}

}  // namespace croton
