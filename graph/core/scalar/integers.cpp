#include "scalar/integers.hpp"

#include <array>

namespace croton::ir::integers {

std::int64_t less(Integers in) {
  return in.dtype == uint64 ? bits(in.a) < bits(in.b) : in.a < in.b;
}

std::int64_t floor_divide(Integers in) {
  if (in.b == 0) return 0;
  if (in.dtype == uint64) return wrapped(bits(in.a) / bits(in.b));
  if (in.b == -1) return wrapped(-bits(in.a));
  return in.a / in.b - static_cast<std::int64_t>(in.a % in.b != 0 && (in.a < 0) != (in.b < 0));
}

std::int64_t remainder(Integers in) {
  return in.b == 0 ? 0 : wrapped(bits(in.a) - bits(floor_divide(in)) * bits(in.b));
}

std::int64_t power(Integers in) {
  if (in.b < 0 && in.dtype != uint64 && in.a != 1 && in.a != -1) return 0;
  std::uint64_t result = 1;
  for (std::uint64_t base = bits(in.a), left = bits(in.b); left != 0; left >>= 1U, base *= base) {
    if ((left & 1U) != 0) result *= base;
  }
  return wrapped(result);
}

std::int64_t shift_left(Integers in) { return bits(in.b) < 64 ? wrapped(bits(in.a) << in.b) : 0; }

std::int64_t shift_right(Integers in) {
  if (in.dtype == uint64) return bits(in.b) < 64 ? wrapped(bits(in.a) >> in.b) : 0;
  return in.a >> std::min<std::uint64_t>(bits(in.b), 63);
}

std::int64_t rescale(Integers in) {
  const auto high = static_cast<std::int32_t>((bits(in.a) * bits(in.b) + (1U << 30U)) >> 31U);
  const unsigned shift = bits(in.c) & 31U;
  const std::uint32_t half = ((1U << shift) - (high < 0 ? 1U : 0U)) >> 1U;
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(high) + half) >> shift;
}

std::int64_t philox(Integers in) {
  const auto low = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
  const auto high = [](std::uint64_t value) { return static_cast<std::uint32_t>(value >> 32U); };
  std::array key{low(in.a), high(in.a)};
  std::array words{low(in.c), high(in.c), low(in.b), high(in.b)};
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * words[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * words[2];
    words = {high(second) ^ words[1] ^ key[0], low(second), high(first) ^ words[3] ^ key[1],
             low(first)};
    key = {key[0] + 0x9E3779B9U, key[1] + 0xBB67AE85U};
  }
  return wrapped(words[0] | (std::uint64_t{words[1]} << 32U));
}

}  // namespace croton::ir::integers
