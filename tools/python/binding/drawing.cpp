// Drawings of graphs.

#include "croton/drawing.hpp"
#include "bind.hpp"
#include "callable.hpp"

namespace croton::python {
namespace {

constinit const Imported kDrawingClass("croton._drawing", "Drawing");

template <class Subject>
nb::object drawn(const Subject& subject, DrawOptions options) {
  return wrap(kDrawingClass, at_length([&] { return draw(subject, options); }));
}

template <auto kFormat>
std::string formatted(Argument self) {
  const auto& drawing = unwrap<Drawing>(self.value);
  return at_length([&] { return (drawing.*kFormat)(); });
}

void save(Argument self, const std::string& path) {
  const auto& drawing = unwrap<Drawing>(self.value);
  at_length([&] { drawing.save(path); });
}

}  // namespace

void bind_drawing(const Binder& bind) {
  bind("draw_function", drawn<Function>);
  bind("draw_tensors", drawn<Tensors>);
  bind("Drawing::dot", formatted<&Drawing::dot>);
  bind("Drawing::svg", formatted<&Drawing::svg>);
  bind("Drawing::text", formatted<&Drawing::text>);
  bind("Drawing::save", save);
}

}  // namespace croton::python
