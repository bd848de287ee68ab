#pragma once

// Running other programs, always with an argument vector and never through a shell.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace croton::runtime {

/// The path of an executable file. A name with no slash is looked for on PATH.
std::optional<std::string> find_program(const std::string& name);

/// A private temporary folder that goes with its contents. Its methods throw Error.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string file(const char* name) const { return path_ + "/" + name; }
  /// Gives the new file's path.
  std::string write(const char* name, std::string_view contents) const;
  /// Runs a program that writes the file `result`, and gives that file's contents. The error for a
  /// failure holds what the program printed. An interrupt ends the program.
  std::string run(std::vector<std::string> command, const std::string& result) const;

 private:
  std::string path_;
};

}  // namespace croton::runtime
