#include "collectives/open_mpi.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "croton/error.hpp"

namespace croton::runtime {
namespace {

constexpr const char* kLibrary = "libmpi.so.40";

void* symbol(void* library, const std::string& name) {
  // A program that links to MPI holds its own copies of the predefined handles.
  void* address = dlsym(RTLD_DEFAULT, name.c_str());
  if (address == nullptr) address = dlsym(library, name.c_str());
  if (address == nullptr) throw Error(fmt::format("{} has no {}: use Open MPI", kLibrary, name));
  return address;
}

}  // namespace

// Global, because Open MPI's own plug-ins look for its names there.
OpenMpi::OpenMpi() : library(dlopen(kLibrary, RTLD_NOW | RTLD_GLOBAL)) {
  if (library == nullptr) {
    throw Error(
        fmt::format("several ranks need Open MPI, which is Debian's openmpi-bin: {}", dlerror()));
  }
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(symbol(library, std::string("MPI_") + name));
  };
  find(initialized, "Initialized");
  find(init_thread, "Init_thread");
  find(finalize, "Finalize");
  find(comm_dup, "Comm_dup");
  find(comm_split_type, "Comm_split_type");
  find(comm_rank, "Comm_rank");
  find(comm_size, "Comm_size");
  find(comm_create_keyval, "Comm_create_keyval");
  find(comm_set_attr, "Comm_set_attr");
  find(op_create, "Op_create");
  find(iallgather, "Iallgather");
  find(test, "Test");
  find(allreduce, "Allreduce");
  find(bcast, "Bcast");
}

OpenMpi::Handle OpenMpi::handle(const char* name) const {
  return symbol(library, std::string("ompi_mpi_") + name);
}

OpenMpi::Handle OpenMpi::type(DType dtype) const {
  if (is_floating(dtype)) return handle(dtype == float32 ? "float" : "double");
  return handle(fmt::format("{}_t", name_of(dtype == bool_ ? uint8 : dtype)).c_str());
}

}  // namespace croton::runtime
