#pragma once

// The ways in which ONNX stores a tensor's elements. Whatever is amiss throws FormatError.

#include "format/model.hpp"
#include "host/descriptor.hpp"

namespace croton::onnx {

struct ExternalFile {
  runtime::Descriptor descriptor;
  /// The same for all the names of one file.
  std::pair<std::uint64_t, std::uint64_t> identity;
  std::uint64_t length = 0;
  /// Where the tensor begins.
  std::uint64_t offset = 0;
};

/// A tensor whose element type has a dtype, before its elements are read.
class Stored {
 public:
  Stored(std::string_view name, int element, Integers shape);

  /// The bytes of one element. Narrow integers are packed into single bytes.
  std::size_t unit() const { return itemsize(*element_.dtype); }
  std::uint64_t bytes_in_memory() const { return count_ * unit(); }

  /// Keeps `bytes`, without a copy.
  Array from_bytes(std::string bytes) const;
  /// Opens a regular file that lies with the model, after all links are followed.
  ExternalFile open_file(const std::optional<std::string>& model,
                         const std::map<std::string, std::string>& entries) const;
  Array from_file(const ExternalFile& file) const;
  /// Zeros, but for `values` at flat positions or at rows of coordinates.
  Array from_sparse(const Array& values, const Array& indices) const;

 private:
  [[noreturn]] void refuse(const std::string& problem) const;
  void require_bytes(std::uint64_t found) const;
  Array unpacked(const void* bytes) const;

  std::string name_;
  Element element_;
  Integers shape_;
  std::uint64_t count_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace croton::onnx
