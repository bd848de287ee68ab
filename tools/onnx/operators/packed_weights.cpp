// Weights of a few bits, with a scale for each block of them. They stay packed in bytes. A matrix
// is an expression of its bytes that is cheap enough for a product to compute as it goes:
//
//   w[block, i, field, column] = ((bytes[block, i, column] & mask[field]) / place[field]
//                                 - zero[block, column]) * scale[block, column]

#include "operators/quantized.hpp"

namespace croton::onnx {
namespace {

std::int64_t divided_up(std::int64_t count, std::int64_t part) {
  return count / part + (count % part != 0 ? 1 : 0);
}

int bits_of(Call& call) {
  const std::int64_t bits = call.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    ir::fail<Error>("weights of {} bits are not supported, only of 2, 4 or 8", bits);
  return static_cast<int>(bits);
}

/// What is added to signed integers, so that they can be packed as unsigned ones.
int offset_of(const Value& codes) {
  return is_unsigned(codes.tensor.dtype()) ? 0 : 1 << ((codes.bits > 0 ? codes.bits : 8) - 1);
}

/// A known input of so many rows and columns, whatever its own shape.
Array matrix_in(Call& call, int input, std::int64_t rows, std::int64_t columns) {
  const Array values = call.fixed(call[input]);
  if (values.size() % rows != 0 || values.size() / rows != columns) {
    ir::fail<ShapeError>("input {} must have {} rows of {} elements, but is {}", input, rows,
                         columns, ir::describe(call[input]));
  }
  return values.reshape({rows, columns});
}

template <class T>
Array transposed(const Array& matrix) {
  // Each band writes whole cache lines.
  constexpr std::int64_t kBand = 64;
  const std::int64_t rows = matrix.shape()[0];
  const std::int64_t columns = matrix.shape()[1];
  Array result = Array::empty(dtype_of<T>(), {columns, rows});
  const std::span<T> from = matrix.values<T>();
  const std::span<T> to = result.values<T>();
  for (std::int64_t first = 0; first < rows; first += kBand) {
    const std::int64_t end = std::min(first + kBand, rows);
    for (std::int64_t column = 0; column < columns; ++column) {
      for (std::int64_t row = first; row < end; ++row)
        to[column * rows + row] = from[row * columns + column];
    }
  }
  return result;
}

/// Integers of one byte each, plus `offset`, as fields of `length` bytes along an axis. The lowest
/// bits come first.
Array packed(const Array& codes, int offset, int bits, int axis, std::int64_t length) {
  Integers shape = codes.shape();
  const std::int64_t count = std::exchange(shape[axis], length);
  Array result = Array::zeros(uint8, shape);
  std::int64_t run = 1;
  for (const std::int64_t extent : ir::part(shape, axis + 1)) run *= extent;
  const int per_byte = 8 / bits;
  const auto* from = static_cast<const std::uint8_t*>(codes.data());
  for (std::int64_t row = 0; row * run < codes.size(); ++row) {
    const std::int64_t index = row % count;
    const std::int64_t shift = index % per_byte * bits;
    auto* to =
        static_cast<std::uint8_t*>(result.data()) + (row / count * length + index / per_byte) * run;
    for (std::int64_t i = 0; i < run; ++i) to[i] |= (from[row * run + i] + offset) << shift;
  }
  return result;
}

/// The first `count` fields along the last axis, one to a byte.
Array unpacked(const Array& bytes, int bits, std::int64_t count) {
  Integers shape = bytes.shape();
  const int per_byte = 8 / bits;
  const std::int64_t length = divided_up(count, per_byte);
  if (bytes.dtype() != uint8 || shape.empty() || shape.back() != length)
    ir::fail<ShapeError>("packed zero points must be rows of {} uint8", length);
  shape.back() = count;
  Array result = Array::empty(uint8, shape);
  const auto from = bytes.values<std::uint8_t>();
  const auto to = result.values<std::uint8_t>();
  for (std::int64_t i = 0; i < result.size(); ++i) {
    const std::int64_t index = i % count;
    const std::uint8_t byte = from[i / count * length + index / per_byte];
    to[i] = (byte >> (index % per_byte * bits)) & ((1 << bits) - 1);
  }
  return result;
}

/// The fields of each byte as float32, along a new axis. A mask and a multiplication run faster
/// than a shift by amounts that vary.
Tensor fields_of(const Tensor& bytes, int bits, int axis) {
  const Tensor spaced = expand_dims(bytes, axis);
  if (bits == 8) return ir::cast(spaced, float32);
  std::vector<std::uint8_t> masks;
  std::vector<float> units;
  for (int shift = 0; shift < 8; shift += bits) {
    masks.push_back(((1 << bits) - 1) << shift);
    units.push_back(std::ldexp(1.0F, -shift));
  }
  const auto table = [&](const Array& values) {
    return along(ir::constant_node(values), axis, spaced.ndim());
  };
  return ir::cast(spaced & table(Array::from(masks)), float32) * table(Array::from(units));
}

/// [blocks, bytes in a block, fields in a byte, columns]. `bytes` has the blocks' rows in order.
/// The scales are [blocks, columns], and so are the zero points unless there is one for all.
Tensor in_blocks(const Tensor& bytes, int bits, const Tensor& scales, const Tensor& zeros) {
  const Size& blocks = scales.shape(0);
  const Tensor fields =
      fields_of(ir::reshape(bytes, {blocks, bytes.shape(0) / blocks, bytes.shape(1)}), bits, 2);
  const auto spread = [&](const Tensor& parameter) {
    return parameter.ndim() == 0 ? parameter : ir::broadcast(parameter, fields.shape(), {0, 3});
  };
  return (fields - spread(zeros)) * spread(scales);
}

/// The file has each column's bytes in a row, and a product wants the columns side by side.
Values few_bit_product(Call& call) {
  call.ignore({"accuracy_level"});  // The least that is wanted, and float32 is the most.
  const int bits = bits_of(call);
  const int per_byte = 8 / bits;
  const std::int64_t depth = call.positive("K");
  const std::int64_t columns = call.positive("N");
  const std::int64_t block = call.positive("block_size");
  if (block % per_byte != 0) ir::fail<Error>("a block of {} does not fill whole bytes", block);
  if (call[1].dtype() != uint8) ir::fail<DTypeError>("the packed weights must be uint8");
  const std::int64_t blocks = divided_up(depth, block);
  const auto by_column = [&](const Array& values) {
    return call.rearranged(values, "transposed floats",
                           [&] { return transposed<float>(values.astype(float32)); });
  };
  const Tensor scales = by_column(matrix_in(call, 2, columns, blocks));
  const Array rows = matrix_in(call, 1, columns, (Size(blocks) * (block / per_byte)).value());
  const Tensor bytes =
      call.rearranged(rows, "transposed", [&] { return transposed<std::uint8_t>(rows); });
  Tensor zeros = ir::filled({float32, {}}, 1 << (bits - 1));
  if (call.has(3) && is_floating(call[3].dtype())) {
    zeros = by_column(matrix_in(call, 3, columns, blocks));
  } else if (call.has(3)) {
    const Array given = matrix_in(call, 3, columns, divided_up(blocks, per_byte));
    zeros = call.rearranged(given, fmt::format("{} floats from {} bits", blocks, bits), [&] {
      return transposed<float>(unpacked(given, bits, blocks).astype(float32));
    });
  }
  const Tensor y = block_product(call.wide(0), in_blocks(bytes, bits, scales, zeros), depth);
  return {call.narrowed(call.has(5) ? y + broadcast_to(call.wide(5), y.shape()) : y)};
}

/// A table whose last axis is packed, of which only the gathered entries are dequantised.
struct Table {
  Table(Call& call, int gathered_axis)
      : bytes(integers(call, 0)), shape(bytes.shape()), bits(bits_of(call)) {
    const Value& given = call.value(0);
    const int last = bytes.ndim() - 1;
    if (given.bits == 0) {
      if (bytes.dtype() != uint8 || (bits < 8 && gathered_axis == last))
        ir::fail<Error>("the table must have 4 bits, or be uint8 and gathered in whole bytes");
      shape.back() = shape.back() * (8 / bits);
      return;
    }
    const Array codes = call.fixed(bytes);
    bits = gathered_axis == last ? 8 : given.bits;
    offset = offset_of(given);
    bytes = call.rearranged(codes, fmt::format("rows of {} bits", bits), [&] {
      return packed(codes, offset, bits, last, divided_up(codes.shape().back(), 8 / bits));
    });
  }

  /// The integers at `index`, as float32.
  Tensor gathered(const Tensor& index, int axis) const {
    const Tensor rows = take(bytes, index, {axis});
    if (bits == 8) return ir::cast(rows, float32) - offset;
    Shape whole = rows.shape();
    whole.back() = whole.back() * (8 / bits);
    const Tensor fields = ir::reshape(fields_of(rows, bits, rows.ndim()) - offset, whole);
    return slice_axis(fields, rows.ndim() - 1, 0, shape.back());
  }

  Tensor bytes;
  /// Of the integers.
  Shape shape;
  int bits;
  int offset = 0;
};

Values gather_blocks(Call& call) {
  const int rank = integers(call, 0).ndim();
  const int gathered_axis = checked_axis(call.integer("gather_axis", 0), rank);
  const int axis = checked_axis(call.integer("quantize_axis", 1), rank);
  const std::int64_t block = call.has_attribute("block_size") ? call.positive("block_size") : 128;
  const Table table(call, gathered_axis);
  functions::require_integers(call[1], "the indices");
  const Tensor index = ir::checked_index(call[1], table.shape[gathered_axis]);
  Shape blocks = table.shape;
  blocks[axis] = divided_up(call.fixed(blocks[axis]), block);
  const auto spread = [&](const Tensor& parameter) {
    const Tensor all = ir::conform(parameter, blocks, "each block needs a scale and a zero point");
    if (axis == gathered_axis) return take(all, floor_divide(index, block), {axis});
    return take(take(all, index, {gathered_axis}),
                floor_divide(ir::iota({table.shape[axis]}), block),
                {axis < gathered_axis ? axis : axis + index.ndim() - 1});
  };
  Tensor steps = table.gathered(index, gathered_axis);
  if (call.value(0).bits > 0) {
    if (call.has(3)) steps = steps - ir::cast(spread(integers(call, 3)), float32);
  } else if (call.has(3)) {
    const Array given = call.fixed(call[3]);
    const std::int64_t count = call.fixed(blocks.back());
    const Tensor zeros = call.rearranged(given, fmt::format("{} of {} bits", count, table.bits),
                                         [&] { return unpacked(given, table.bits, count); });
    steps = steps - ir::cast(spread(zeros), float32);
  } else {
    steps = steps - (1 << (table.bits - 1));
  }
  return {ir::cast(steps * ir::cast(spread(call[2]), float32), call[2].dtype())};
}

constexpr Operator kOperators[] = {
    {"com.microsoft.GatherBlockQuantized", 1, gather_blocks,
     "Integer types. An index out of range is an error. Known: the table and its zero points."},
    {"com.microsoft.MatMulNBits", 1, few_bit_product,
     "No `g_idx`. Known: the weights, their scales and their zero points."},
};

}  // namespace

std::optional<Value> dequantized_in_blocks(Call& call) {
  const Value& given = call.value(0);
  const Tensor& x = given.tensor;
  const auto is_constant = [](const Tensor& each) { return ir::op_of(each) == ir::Op::constant; };
  if (call.integer("block_size", 0) < 1 || x.ndim() != 2 || call.axis(1, 2) != 0 ||
      itemsize(x.dtype()) != 1 || !is_constant(x) || x.size() == 0)
    return std::nullopt;
  const Array codes = call.fixed(x);
  const std::int64_t depth = codes.shape()[0];
  const std::int64_t block = std::min(call.integer("block_size"), depth);
  const Shape blocks{divided_up(depth, block), x.shape(1)};
  if (call[1].shape() != blocks ||
      (call.has(2) && (integers(call, 2).shape() != blocks || !is_constant(integers(call, 2)))))
    return std::nullopt;

  const int bits = given.bits > 0 && block % (8 / given.bits) == 0 ? given.bits : 8;
  const int offset = offset_of(given);
  const std::int64_t length = blocks[0].value() * (block / (8 / bits));
  const Tensor bytes = call.rearranged(codes, fmt::format("{} rows of {} bits", length, bits),
                                       [&] { return packed(codes, offset, bits, 0, length); });
  Tensor zeros = ir::filled({float32, {}}, offset);
  if (call.has(2)) {
    const Array points = call.fixed(integers(call, 2));
    zeros = call.rearranged(points, fmt::format("floats plus {}", offset), [&] {
      Array shifted = points.astype(float32);
      for (float& point : shifted.values<float>()) point += static_cast<float>(offset);
      return shifted;
    });
  }
  const Tensor reals = in_blocks(bytes, bits, ir::cast(call[1], float32), zeros);
  Value matrix = slice_axis(ir::reshape(reals, {blocks[0] * block, blocks[1]}), 0, 0, depth);
  matrix.in_blocks = reals;
  return matrix;
}

Tensor block_product(const Tensor& x, const Tensor& in_blocks, const Size& depth) {
  functions::require_rank_at_least(x, 1);
  const int last = x.ndim() - 1;
  Tensor rows = functions::with_size(x, last, depth, "the rows must match the weights' depth");
  // To merge the axes of the weights would store them as floats, so those of the rows are split.
  const Shape split = ir::part(in_blocks.shape(), 0, 3);
  if (ir::product(split) != depth) {
    PadWidths widths(x.ndim(), {0, 0});
    widths.back().second = ir::product(split) - depth;
    rows = pad(rows, widths);
  }
  return tensordot(ir::reshape(rows, ir::joined(ir::part(x.shape(), 0, last), split)), in_blocks,
                   3);
}

Operators packed_weight_operators() { return kOperators; }

}  // namespace croton::onnx
