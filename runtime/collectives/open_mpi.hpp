#pragma once

// The part of Open MPI's binary interface that Croton uses, from version 3 on. Its handles are
// addresses, and the predefined ones are those of its global variables.

#include "croton/dtype.hpp"

namespace croton::runtime {

struct OpenMpi {
  using Handle = void*;
  using Combiner = void(void* in, void* in_out, int* count, Handle* type);
  using Copier = int(Handle communicator, int key, void* state, void* in, void* out, int* copied);
  using Deleter = int(Handle communicator, int key, void* value, void* state);

  /// Opens the library, for good. Throws Error if it is not there.
  OpenMpi();

  /// A predefined handle: "comm_world", "op_sum" and so on.
  Handle handle(const char* name) const;
  /// Halves have no type of their own.
  Handle type(DType dtype) const;

  static constexpr int kThreadSerialized = 2;
  static constexpr int kCommTypeShared = 0;

  void* library;
  int (*initialized)(int* flag);
  int (*init_thread)(int* argc, char*** argv, int required, int* provided);
  int (*finalize)();
  int (*comm_dup)(Handle communicator, Handle* copy);
  int (*comm_split_type)(Handle communicator, int kind, int key, Handle info, Handle* part);
  int (*comm_rank)(Handle communicator, int* rank);
  int (*comm_size)(Handle communicator, int* size);
  int (*comm_create_keyval)(Copier* copier, Deleter* deleter, int* key, void* state);
  int (*comm_set_attr)(Handle communicator, int key, void* value);
  int (*op_create)(Combiner* combiner, int commutes, Handle* op);
  int (*iallgather)(const void* from, int count, Handle type, void* to, int count_each,
                    Handle type_each, Handle communicator, Handle* request);
  int (*test)(Handle* request, int* done, void* status);
  int (*allreduce)(const void* from, void* to, int count, Handle type, Handle op,
                   Handle communicator);
  int (*bcast)(void* data, int count, Handle type, int root, Handle communicator);
};

}  // namespace croton::runtime
