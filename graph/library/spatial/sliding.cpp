#include "spatial/sliding.hpp"

namespace croton {

Padding::Padding(const std::vector<std::pair<std::int64_t, std::int64_t>>& pairs)
    : before(PerAxis()), after(PerAxis()) {
  for (const auto& [first, second] : pairs) {
    before.values.push_back(first);
    after.values.push_back(second);
  }
}

namespace spatial {
namespace {

Size divide_up(const Size& size, std::int64_t divisor) { return (size + (divisor - 1)) / divisor; }

}  // namespace

Shape each(const Slides& slides, Size Slide::* field) {
  Shape sizes;
  for (const Slide& slide : slides) sizes.push_back(slide.*field);
  return sizes;
}

bool are_valid(const Slides& slides) {
  return !slides.empty() && slides.size() <= 3 &&
         std::ranges::all_of(
             slides, [](const Slide& slide) { return slide.stride > 0 && slide.dilation > 0; });
}

std::vector<std::int64_t> expand(const PerAxis& option, int rank, const char* name,
                                 std::int64_t least) {
  std::vector<std::int64_t> values = option.values;
  const auto text = [&] { return ir::describe(Shape(values.begin(), values.end())); };
  if (values.size() != 1 && std::ssize(values) != rank) {
    ir::fail<ShapeError>("the {} {} needs one entry, or one for each of {} spatial axes", name,
                         text(), rank);
  }
  if (std::ranges::min(values) < least) {
    ir::fail<ShapeError>("the {} must be at least {}, but is {}", name, least, text());
  }
  values.resize(rank, values.front());
  return values;
}

Slides make_slides(const Shape& lengths, const PerAxis& stride, const Padding& padding,
                   const PerAxis& dilation) {
  if (!padding.rule.empty() && padding.rule != "same" && padding.rule != "valid") {
    ir::fail<Error>(R"(the padding must be numbers, "same" or "valid", not "{}")", padding.rule);
  }
  const int rank = static_cast<int>(lengths.size());
  const auto strides = expand(stride, rank, "stride", 1);
  const auto dilations = expand(dilation, rank, "dilation", 1);
  const auto before = expand(padding.rule.empty() ? padding.before : 0, rank, "padding", 0);
  const auto after = expand(padding.rule.empty() ? padding.after : 0, rank, "padding", 0);
  Slides slides;
  for (const int axis : ir::axis_range(rank)) {
    slides.push_back({.before = before[axis],
                      .after = after[axis],
                      .length = lengths[axis],
                      .stride = strides[axis],
                      .dilation = dilations[axis]});
  }
  return slides;
}

Tensor fit_slides(const Tensor& x, Slides& slides, const Padding& padding, bool ceil_mode) {
  const std::string message =
      fmt::format("windows of {} do not fit in {}, with its padding and their dilation",
                  ir::describe(each(slides, &Slide::length)), ir::describe(x));
  Tensors effects;
  int axis = x.ndim() - static_cast<int>(slides.size());
  for (Slide& slide : slides) {
    slide.size = x.shape(axis++);
    effects.push_back(functions::require_at_most(1, slide.length, "a window must not be empty"));
    if (padding.rule == "same") {
      slide.count = divide_up(slide.size, slide.stride);
      const Size total = maximum((slide.count - 1) * slide.stride + slide.span() - slide.size, 0);
      slide.before = total / 2;
      slide.after = total - slide.before;
      continue;
    }
    // A partial window must start before the padding at the end.
    const Size reach = maximum(slide.after, minimum(slide.after + slide.stride, slide.span()) - 1);
    const Size room = slide.before + slide.size + (ceil_mode ? reach : slide.after);
    effects.push_back(functions::require_at_most(slide.span(), room, message));
    slide.count = (room - slide.span()) / slide.stride + 1;
  }
  return functions::guarded(x, effects);
}

ir::Region interior(const Shape& shape, const Slides& slides) {
  ir::Region region = ir::Region::whole(shape);
  std::ranges::copy(each(slides, &Slide::before), region.starts.end() - std::ssize(slides));
  return region;
}

Tensor padded(const Tensor& x, const Slides& slides, const Tensor& fill) {
  Shape shape = ir::part(x.shape(), 0, x.shape().size() - slides.size());
  for (const Slide& slide : slides) shape.push_back(slide.before + slide.size + slide.after);
  if (shape == x.shape()) return x;
  const Tensor base =
      fill.defined() ? ir::broadcast(fill, shape) : ir::zeros_of({x.dtype(), shape});
  return ir::insert(base, x, interior(x.shape(), slides));
}

Tensor windows(const Tensor& x, const Slides& slides) {
  Tensor view = x;
  int axis = x.ndim() - static_cast<int>(slides.size());
  for (const Slide& slide : slides) {
    view = ir::window(view, {axis++, slide.count, slide.length, slide.stride, slide.dilation});
  }
  return view;
}

ir::Region tap_region(const Shape& shape, const Slides& slides, std::int64_t tap) {
  ir::Region region = ir::Region::whole(shape);
  std::size_t axis = shape.size();
  for (auto slide = slides.rbegin(); slide != slides.rend(); ++slide) {
    region.starts[--axis] = tap % slide->length.value() * slide->dilation;
    region.steps[axis] = slide->stride;
    region.shape[axis] = slide->count;
    tap /= slide->length.value();
  }
  return region;
}

int spatial_rank(const Tensor& x) {
  if (x.ndim() < 3 || x.ndim() > 5) {
    ir::fail<ShapeError>("needs a batch axis, channels and one to three spatial axes, but got {}",
                         ir::describe(x));
  }
  return x.ndim() - 2;
}

}  // namespace spatial
}  // namespace croton
