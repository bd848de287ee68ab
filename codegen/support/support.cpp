#include "support/support.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "croton/error.hpp"
#include "plan/matrix_units.hpp"
#include "support/sections.hpp"
#include "values/number.hpp"

namespace croton::codegen {
namespace {

constexpr std::string_view kWordLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

constexpr std::string_view kNeeds = "$NEEDS(";

bool is_real(DType dtype) { return dtype == float32 || dtype == float64; }
int bits_of(DType dtype) { return static_cast<int>(itemsize(dtype)) * 8; }

DType signed_like(DType dtype) { return dtype_named(fmt::format("int{}", bits_of(dtype))); }
DType unsigned_like(DType dtype) { return dtype_named(fmt::format("uint{}", bits_of(dtype))); }
DType stored_as(DType dtype) {
  return is_integer(dtype) || is_real(dtype) ? dtype : unsigned_like(dtype);
}

/// How each member of Lanes is spelled: at the end of a name, as a count, and as a list of lanes.
struct Width {
  const char* suffix;
  const char* count;
  const char* each;
};
constexpr std::array<Width, 5> kWidths{{{"", "1", "CT_EACH64"},
                                        {"v", "CT_LANES", "CT_EACH"},
                                        {"w", "CT_LANES64", "CT_EACH64"},
                                        {"h", "CT_LANES16", "CT_EACH_OF16"},
                                        {"b", "CT_LANES8", "CT_EACH_OF8"}}};

const Width& width_of(Lanes lanes) { return kWidths.at(static_cast<std::size_t>(lanes)); }

/// "f32" for scalars, and "f32v" for Lanes::of32.
std::string tag(DType dtype, Lanes lanes) {
  return fmt::format("{}{}{}", name_of(dtype)[0], bits_of(dtype), width_of(lanes).suffix);
}

std::string_view take(std::string_view& text, std::size_t count) {
  const std::string_view head = text.substr(0, count);
  text.remove_prefix(head.size());
  return head;
}

std::string_view take_word(std::string_view& text) {
  return take(text, text.find_first_not_of(kWordLetters));
}

/// Takes a number that has digits around a point, or else the leading word.
std::string_view take_token(std::string_view& text) {
  const std::size_t point = text.find_first_not_of("0123456789");
  if (point == 0 || point == std::string_view::npos || text[point] != '.') return take_word(text);
  std::size_t end = text.find_first_not_of("0123456789", point + 1);
  if (end == point + 1) return take_word(text);
  if (end < text.size() && text[end] == 'e') end = text.find_first_not_of("0123456789", end + 2);
  return take(text, end);
}

/// The values of an integer type are those from `low` up to, but not including, `high`.
std::string integer_bound(DType integer, bool high) {
  const int bits = bits_of(integer) - (is_unsigned(integer) ? 0 : 1);
  const double power = 2 * static_cast<double>(std::uint64_t{1} << (bits - 1));
  if (high) return fmt::format("{:.1f}", power);
  return fmt::format("{:.1f}", is_unsigned(integer) ? 0 : -power);
}

/// A build may also choose the tile itself.
std::string choice_of_matrix_unit() {
  std::string text = "#if defined(CT_TILE_ROWS)\n";
  for (const passes::MatrixUnit& unit : passes::kMatrixUnits) {
    text += fmt::format("#elif {} /* {} */\n#define CT_TILE_ROWS {}\n#define CT_TILE_VECTORS {}\n",
                        unit.condition, unit.name, unit.rows, unit.vectors);
  }
  return text + "#endif";
}

std::string choice_of(std::span<const passes::NarrowUnit> units, std::string_view words) {
  std::string text = "#if 0\n";
  for (const passes::NarrowUnit& unit : units) {
    text += fmt::format("#elif {1} /* {2} */\n#define CT_{0}_WAY CT_{3}\n#define CT_{0}_ROWS {4}\n",
                        words, unit.condition, unit.name, unit.way, unit.rows);
    if (unit.instruction != nullptr)
      text += fmt::format("#define CT_{}_INSTRUCTION CT_{}\n", words, unit.instruction);
  }
  return text + "#endif";
}

std::string in_capitals(std::string_view word) {
  std::string text(word);
  for (char& letter : text) letter = static_cast<char>(letter - 'a' + 'A');
  return text;
}

}  // namespace

struct Support::Instance {
  std::string_view name;
  DType dtype;
  Lanes lanes;
  DType to = dtype;  // The result of a cast.
  /// Passes over the section for CUDA, which asks for this where it lacks an instruction.
  bool is_portable = false;
  /// For a tile of a narrow product, what its words hold.
  std::string_view words;

  /// What "@modifier" after a placeholder refers to.
  [[nodiscard]] Instance with(std::string_view modifier) const {
    if (modifier == "bytes" || modifier == "lows" || modifier == "shorts" || modifier == "halves")
      return {name, dtype, lanes, to, is_portable, modifier};
    if (modifier == "sum") return {name, dtype == bfloat16 ? float32 : uint32, lanes};
    if (modifier == "one") return {name, dtype, Lanes::one};
    if (modifier == "native") return {name, dtype, native_lanes(dtype)};
    if (modifier == "real") return {name, itemsize(dtype) < 8 ? float32 : float64, lanes};
    if (modifier == "signed") return {name, signed_like(dtype), lanes};
    if (modifier == "unsigned") return {name, unsigned_like(dtype), lanes};
    return {name, modifier == "to" ? to : dtype_named(modifier), lanes};
  }
};

std::string Support::type(DType dtype, Lanes lanes) {
  dtype = stored_as(dtype);
  if (lanes == Lanes::one) {
    if (is_real(dtype)) return dtype == float32 ? "float" : "double";
    return fmt::format("{}_t", name_of(dtype));
  }
  std::string& name = vector_types_[{dtype, lanes}];
  if (name.empty()) {
    if (lane_bytes(lanes) < 4) define({"narrow_lanes", dtype, Lanes::one});
    name = "ct_" + tag(dtype, lanes);
    definitions_ += fmt::format("typedef {} {} CT_VECTOR({} * {});\n", type(dtype, Lanes::one),
                                name, itemsize(dtype), lane_count(lanes));
  }
  return name;
}

std::string Support::mask_type(DType dtype, Lanes lanes) {
  return lanes == Lanes::one ? "int" : type(signed_like(dtype), lanes);
}

std::string Support::lane_count(Lanes lanes) { return width_of(lanes).count; }

std::string Support::function(std::string_view name, DType dtype, Lanes lanes) {
  auto& known = functions_[{dtype, lanes}];
  if (const auto found = known.find(name); found != known.end()) return found->second;
  if (name.empty() || name.find_first_not_of(kWordLetters) != std::string_view::npos)
    throw Error(fmt::format("'{}' cannot name a C function", name));
  return known.emplace(name, define({name, dtype == bool_ ? uint8 : dtype, lanes})).first->second;
}

std::string Support::convert(DType from, DType to, Lanes lanes) {
  if (from == bool_) from = uint8;
  if (to == bool_) to = uint8;
  std::string_view name = is_real(from) && is_integer(to) ? "saturate" : "cast";
  if ((from == int64 || from == uint64) && to == float32) name = "round_long";
  if (from != to && (runtime::is_half(from) || runtime::is_half(to))) {
    if (from != float32 && to != float32)
      throw Error(
          fmt::format("a cast from {} to {} must go through float32", name_of(from), name_of(to)));
    name = "widen";
    if (from == float32) name = to == float16 ? "round_float16" : "round_bfloat16";
  }
  return define({name, from, lanes, to});
}

std::string Support::text() const {
  Support prelude(dialect_);
  prelude.function("prelude", float32, Lanes::one);
  return prelude.definitions_ + definitions_;
}

std::string Support::define(const Instance& instance) {
  const bool scalar = instance.lanes == Lanes::one;
  const Section* section = dialect_ == Dialect::cuda && !instance.is_portable
                               ? find_cuda_section(instance.name, instance.dtype)
                               : nullptr;
  if (section == nullptr) section = find_section(instance.name, instance.dtype, scalar);
  if (section == nullptr) section = find_section("*", instance.dtype, scalar);
  if (section == nullptr) {
    throw Error(
        fmt::format("no C function computes {} of {}", instance.name, name_of(instance.dtype)));
  }
  std::string name = fmt::format("ct_{}", instance.name);
  if (!section->shared()) name += "_" + tag(instance.dtype, instance.lanes);
  if (instance.to != instance.dtype) name += "_" + tag(instance.to, instance.lanes);
  if (instance.is_portable) name += "_portable";
  const bool takes_words = !instance.words.empty() && section->limit == "words";
  if (!instance.words.empty() && !takes_words)
    return define({instance.name, instance.dtype, instance.lanes});
  if (takes_words) name += fmt::format("_of_{}", instance.words);
  if (!defined_.insert(name).second) return name;

  std::string definition;
  for (const std::string_view line : lines_of(*section, scalar)) {
    std::string_view code = line.substr(0, line.find("//"));
    code = code.substr(0, code.find_last_not_of(' ') + 1);
    if (const std::size_t at = code.find(kNeeds); at != std::string_view::npos) {
      code.remove_prefix(at + kNeeds.size());
      define({take_word(code), instance.dtype, instance.lanes});
    } else if (!code.empty()) {
      definition += expand(code, instance) + '\n';
    }
  }
  if (takes_words) {
    define({"narrow_units", instance.dtype, instance.lanes});
    definition = fmt::format("#if CT_WITH_{}\n{}#endif\n", in_capitals(instance.words), definition);
  }
  definitions_ += definition;
  return name;
}

std::string Support::expand(std::string_view text, const Instance& instance) {
  std::string code;
  while (!text.empty()) {
    if (text.starts_with("$(")) {
      std::string_view choices = take(text, text.find(')') + 1).substr(2);
      const std::string_view narrow = take(choices, choices.find(" | "));
      const std::string_view wide = choices.substr(3, choices.size() - 4);
      code += expand(bits_of(instance.dtype) == 64 ? wide : narrow, instance);
    } else if (text.starts_with('$')) {
      text.remove_prefix(1);
      const std::string_view word = take_word(text);
      Instance subject = instance;
      for (; text.starts_with('@'); subject = subject.with(take_word(text))) text.remove_prefix(1);
      code += placeholder(word, subject);
    } else if (const std::string_view token = take_token(text); !token.empty()) {
      code += token;
      if (instance.dtype == float32 && token.find('.') != std::string_view::npos) code += 'f';
    } else {
      code += take(text, 1);
    }
  }
  return code;
}

std::string Support::placeholder(std::string_view word, const Instance& instance) {
  const auto& [name, dtype, lanes, to, is_portable, words] = instance;
  if (word == "V") return type(dtype, lanes);
  if (word == "T") return type(dtype, Lanes::one);
  if (word == "M") return mask_type(dtype, lanes);
  if (word == "U") return type(unsigned_like(dtype), lanes);
  if (word == "N") return lane_count(lanes);
  if (word == "SIZE") return std::to_string(itemsize(dtype));
  if (word == "BITS") return std::to_string(bits_of(dtype));
  if (word == "NAME") return std::string(name);
  if (word == "WIDTH") return std::string(name.substr(name.size() - 1));
  if (word == "EACH") return width_of(lanes).each;
  if (word == "CONVERT") return lanes == Lanes::one ? "CT_CAST" : "CT_CONVERT";
  if (word == "LOW" || word == "HIGH") return expand(integer_bound(to, word == "HIGH"), instance);
  if (word == "MATRIX_UNITS") return choice_of_matrix_unit();
  if (word == "NARROW_UNITS")
    return choice_of(passes::kByteUnits, "BYTES") + "\n" + choice_of(passes::kHalfUnits, "HALVES");
  if (word == "TILE_ROWS")
    return fmt::format("CT_{}_ROWS", words.empty() ? "TILE" : in_capitals(words));
  if (word == "STEPS_AT_ONCE") return words == "lows" ? "2" : "1";
  if (word == "DOT")
    return function(words.empty() ? "fused" : fmt::format("dot_{}", words), dtype, lanes);
  if (word == "MASKED_DOT")
    return function(words.empty() ? "masked_dot" : "masked_dot_halves", dtype, Lanes::one);
  if (word == "PARALLEL_WORK") return std::to_string(passes::kParallelWork);
  if (word == "PANEL") return std::to_string(passes::panel_width(dtype));
  if (word == "DEPTH_BLOCK") return std::to_string(passes::kDepthBlock);
  if (word == "PTX") return dtype == bfloat16 ? "bf16" : "f16";
  if (word == "PORTABLE") return define({name, dtype, lanes, to, true});
  if (word == "self") return define(instance);
  if (word == "combine") word = name.substr(name.find('_') + 1);
  return define({word, dtype, lanes, dtype, false, words});
}

}  // namespace croton::codegen
