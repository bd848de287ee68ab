#include "croton/operation.hpp"

#include "cache/store.hpp"
#include "routines/operation.hpp"
#include "support/support.hpp"
#include "values/text.hpp"

namespace croton {
namespace {

struct LoadedRoutine {
  compiler::Loaded code;
  ir::RoutineFunction function;
};

std::shared_ptr<const ir::RoutineFunction> compile(const std::string& name,
                                                   const std::string& text) {
  const compiler::Loaded code = compiler::load_or_compile(text, [&] {
    return fmt::format(
        "{}{}void croton_routine(const void *const *in, void *const *out, const int64_t *n, void "
        "*scratch) "
        "{{\n  {}(in, out, n, scratch);\n}}\n",
        codegen::Support().text(), text, name);
  });
  const auto function =
      reinterpret_cast<ir::RoutineFunction>(code.library->symbol("croton_routine"));
  const auto loaded = std::make_shared<const LoadedRoutine>(LoadedRoutine{code, function});
  return {loaded, &loaded->function};
}

bool is_identifier(std::string_view name) {
  constexpr std::string_view kAllowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  return !name.empty() && (name[0] < '0' || name[0] > '9') &&
         name.find_first_not_of(kAllowed) == std::string_view::npos;
}

}  // namespace

Operation::Operation(const std::string& name, OperationOptions options, Site site) {
  const ir::PublicCall call("Operation", site);
  if (!is_identifier(name))
    ir::fail<Error>("the name must be a C identifier, not '{}'", runtime::printable(name));
  if (options.c.empty() == !options.callback) ir::fail<Error>("needs either `c` or `callback`");
  record_ = std::make_shared<const ir::UsersOperation>(ir::UsersOperation{
      name, std::move(options.results), std::move(options.c), std::move(options.c_header),
      std::move(options.callback), std::move(options.gradient), compile});
  ir::make_known(record_);
}

Tensors Operation::operator()(const Tensors& inputs, Site site) const {
  const ir::PublicCall call(ir::intern(record_->name), site);
  return ir::apply(record_, inputs);
}

}  // namespace croton
