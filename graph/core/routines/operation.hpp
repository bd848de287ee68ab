#pragma once

// A user's own operation: a routine whose C, type rule and derivative come from its node, or the
// same with a callback in place of the C.

#include "croton/derivatives.hpp"
#include "routines/routine.hpp"

namespace croton::ir {

/// The fields of croton::OperationOptions, under a name.
struct UsersOperation {
  std::string name;
  TensorFunction results;
  std::string c;
  std::string c_header;
  std::function<Arrays(const Arrays&)> callback;
  GradientRule gradient;
  /// Compiles the function of that name from that text, for the interpreter.
  std::function<std::shared_ptr<const RoutineFunction>(const std::string&, const std::string&)>
      compile;
};

struct Calling {
  /// The operation's name. A closed program adds what tells it from others of that name.
  std::string identity;
  int batch_rank = 0;
  std::shared_ptr<const UsersOperation> operation;
  void list(auto& each) { each(identity, batch_rank); }
};

extern const Primitive kUsersRoutine, kCallback;

/// For as long as it lives, files that name the operation load. A later one of that name wins.
void make_known(const std::shared_ptr<const UsersOperation>& operation);
Tensors apply(const std::shared_ptr<const UsersOperation>& operation, const Tensors& inputs);

/// A file names an operation that this process does not have.
struct UnknownOperation : Error {
  using Error::Error;
};

/// Gives attributes that are equal only for nodes that compute the same. Cached code is found by
/// them, so they must not depend on the process.
class Identities {
 public:
  Calling operator()(const Node& node);

 private:
  std::map<const UsersOperation*, std::size_t> callbacks_;
};

/// Runs a callback node on dense buffers: its inputs and then its results, as are the sizes.
void call_back(const Node& node, void* const* buffers, const std::int64_t* sizes);

/// The shared values that a call on this thread has locked while it may call back. A callback that
/// used one would wait for ever.
class HeldByCaller {
 public:
  explicit HeldByCaller(Tensors values);
  ~HeldByCaller();
  HeldByCaller(const HeldByCaller&) = delete;
  HeldByCaller& operator=(const HeldByCaller&) = delete;

  static void require_free(const SharedState& state);
  static void require_free(const Tensors& values);

 private:
  Tensors values_;
  const HeldByCaller* outer_;
};

}  // namespace croton::ir
