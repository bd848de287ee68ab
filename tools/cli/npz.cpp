#include "npz.hpp"

#include <fmt/core.h>
#include <zip.h>

#include <list>

#include "croton/error.hpp"
#include "data/npy.hpp"
#include "host/files.hpp"

namespace croton::cli {
namespace {

template <class Object, auto kRelease>
using Owned = std::unique_ptr<Object, std::integral_constant<decltype(kRelease), kRelease>>;

/// An archive in memory.
class Archive {
 public:
  /// `failure` begins every error.
  Archive(std::string_view bytes, int flags, std::string failure)
      : failure_(std::move(failure)),
        source_(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr)) {
    if (!source_) throw std::bad_alloc();
    zip_error_t error;
    zip_error_init(&error);
    const Owned<zip_error_t, zip_error_fini> cleanup(&error);
    zip_.reset(zip_open_from_source(source_.get(), flags, &error));
    expect(zip_ != nullptr, &error);
    // The archive has taken over one reference, and the bytes must outlive it.
    zip_source_keep(source_.get());
  }

  bool has(const std::string& name) const {
    return zip_name_locate(zip_.get(), name.c_str(), 0) >= 0;
  }

  std::string read(const std::string& name) const {
    const Owned<zip_file_t, zip_fclose> file(zip_fopen(zip_.get(), name.c_str(), 0));
    expect(file != nullptr, zip_get_error(zip_.get()));
    // libzip tests the checksum only on a read past the end.
    return runtime::read_up_to([&](char* to, std::size_t most) {
      const zip_int64_t count = zip_fread(file.get(), to, most);
      expect(count >= 0, zip_file_get_error(file.get()));
      return count;
    });
  }

  void add(const std::string& name, std::string contents) {
    const std::string& kept = added_.emplace_back(std::move(contents));
    zip_source_t* source = zip_source_buffer(zip_.get(), kept.data(), kept.size(), 0);
    const zip_int64_t index = zip_file_add(zip_.get(), name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    expect(index >= 0 && zip_set_file_compression(zip_.get(), index, ZIP_CM_STORE, 0) == 0,
           zip_get_error(zip_.get()));
  }

  std::string finish() {
    if (zip_close(zip_.get()) != 0) expect(false, zip_get_error(zip_.get()));
    std::ignore = zip_.release();
    expect(zip_source_open(source_.get()) == 0, zip_source_error(source_.get()));
    return runtime::read_up_to([&](char* to, std::size_t most) {
      const zip_int64_t count = zip_source_read(source_.get(), to, most);
      expect(count >= 0, zip_source_error(source_.get()));
      return count;
    });
  }

 private:
  void expect(bool holds, zip_error_t* error) const {
    if (!holds) throw FormatError(fmt::format("{}: {}", failure_, zip_error_strerror(error)));
  }

  std::string failure_;
  std::list<std::string> added_;
  Owned<zip_source_t, zip_source_free> source_;
  Owned<zip_t, zip_discard> zip_;
};

}  // namespace

bool is_npz(std::string_view bytes) { return bytes.starts_with("PK"); }

NamedArrays decode_npz(std::string_view bytes, const std::vector<std::string>& wanted,
                       const std::string& title) {
  const Archive archive(bytes, ZIP_RDONLY, title + " is truncated or damaged");
  NamedArrays arrays;
  for (const std::string& name : wanted) {
    if (!archive.has(name + ".npy")) continue;
    arrays[name] =
        data::decode_npy(archive.read(name + ".npy"), fmt::format("'{}' in {}", name, title));
  }
  return arrays;
}

std::string encode_npz(const NamedArrays& arrays) {
  Archive archive({}, ZIP_TRUNCATE, "cannot make a .npz file");
  for (const auto& [name, array] : arrays) archive.add(name + ".npy", data::encode_npy(array));
  return archive.finish();
}

}  // namespace croton::cli
