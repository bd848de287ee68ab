#include "function/saving.hpp"

#include <istream>
#include <ostream>

#include "function/callable.hpp"
#include "host/files.hpp"

namespace croton {
namespace compiler {

runtime::Source source_of(std::istream& stream) {
  return [&stream](char* to, std::size_t most) -> std::size_t {
    stream.read(to, static_cast<std::streamsize>(most));
    if (stream.fail() && !stream.eof()) ir::fail<Error>("cannot read from the stream");
    return stream.gcount();
  };
}

std::string saved_bytes(const Function& function) {
  return saved::encode(Access::callable(function).definition);
}

Function load_from(const runtime::Source& source, const std::string& title,
                   const FunctionOptions& options, const Tensors& shared) {
  require_valid(options);
  if (!options.updates.empty() || !options.givens.empty())
    ir::fail<Error>("takes no updates or givens: make a new function from the loaded one");
  ir::Definition definition = saved::decode(source, title, shared);
  try {
    return Access::make(std::move(definition), options);
  } catch (const Error& cause) {
    // The function that was saved had passed the same checks.
    ir::fail<FormatError>("{} is damaged: {}", title, cause.what());
  }
}

Function load_from(const std::string& path, const FunctionOptions& options) {
  const runtime::Source file = runtime::open_source(path);
  Function loaded = load_from(file, "'" + path + "'", options);
  if (!runtime::read_up_to(file, 1).empty())
    ir::fail<FormatError>("'{}' is damaged: more bytes follow its end", path);
  return loaded;
}

}  // namespace compiler

void Function::save(const std::string& path, Site site) const {
  const ir::PublicCall call("save", site);
  runtime::write_atomically(path, compiler::saved_bytes(*this));
}

void Function::save(std::ostream& stream, Site site) const {
  const ir::PublicCall call("save", site);
  const std::string bytes = compiler::saved_bytes(*this);
  if (!stream.write(bytes.data(), std::ssize(bytes)).flush())
    ir::fail<Error>("cannot write to the stream");
}

Function load(const std::string& path, const FunctionOptions& options, Site site) {
  const ir::PublicCall call("load", site);
  return compiler::load_from(path, options);
}

Function load(std::istream& stream, const FunctionOptions& options, Site site) {
  const ir::PublicCall call("load", site);
  return compiler::load_from(compiler::source_of(stream), "the stream", options);
}

}  // namespace croton
