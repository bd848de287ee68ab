#include "emit/names.hpp"

#include <algorithm>

#include "c/text.hpp"
#include "ir/origin.hpp"

namespace croton::emit {
namespace {

// Each list has a space before and after every word.
constexpr std::string_view kKeywords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await"
    " co_return co_yield compl concept const const_cast consteval constexpr constinit continue"
    " contract_assert decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast struct switch template"
    " this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned"
    " using virtual void volatile while xor xor_eq ";

constexpr std::string_view kMacrosAndTypes =
    " BIG_ENDIAN BUFSIZ BYTE_ORDER CHAR_BIT EDOM EILSEQ EOF ERANGE FILE I INFINITY LITTLE_ENDIAN"
    " MAXFLOAT NAN NDEBUG NULL P_tmpdir SNAN assert casadi_int casadi_real char16_t char32_t "
    "char8_t"
    " complex div_t double_t errno float_t fpos_t i386 imaginary linux locale_t math_errhandling"
    " max_align_t noreturn nullptr_t off_t offsetof ptrdiff_t size_t ssize_t std stderr stdin "
    "stdout"
    " time_t unix va_list wchar_t ";

constexpr std::string_view kMacroPrefixes[] = {"CROTON_", "CT_", "FP_", "HUGE_", "L_",    "MATH_",
                                               "M_",      "PRI", "SCN", "SEEK_", "EXIT_", "ct_"};
constexpr std::string_view kMacroSuffixes[] = {"_C", "_MAX", "_MIN", "_WIDTH"};

/// These also exist with the suffixes f and l.
constexpr std::string_view kMaths =
    " acos acosh asin asinh atan atan2 atanh cabs carg cbrt ceil cexp cimag clog conj copysign cos"
    " cosh cpow creal csqrt drem erf erfc exp exp10 exp2 expm1 fabs fadd fdim fdiv finite floor fma"
    " fmax fmin fmod fmul fpclassify frexp fsqrt fsub gamma hypot ilogb iseqsig isfinite isgreater"
    " isgreaterequal isinf isless islessequal islessgreater isnan isnormal issubnormal isunordered"
    " iszero j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan"
    " nearbyint nextafter nextdown nexttoward nextup pow remainder remquo rint round roundeven "
    "scalb"
    " scalbln scalbn signbit signgam significand sin sincos sinh sqrt tan tanh tgamma trunc y0 y1"
    " yn canonicalize lerp ";

/// Functions that an entry point would replace at link time, and headers that ours would hide.
constexpr std::string_view kLibrary =
    " abort abs access alloca atexit atof atoi atol basename bcmp bcopy bsearch bzero calloc clock"
    " close ctype div exit fclose features fenv feof ferror fflush ffs fgetc fgets fopen fork"
    " fprintf fputc fputs fread free fscanf fseek ftell fwrite getc getchar getenv getline gets "
    "index"
    " inttypes isalnum isalpha isdigit islower isspace isupper kill labs ldiv limits link llabs"
    " locale longjmp main malloc math memccpy memchr memcmp memcpy memmove mempcpy memset mmap open"
    " pause perror pipe poll printf putc putchar puts qsort raise rand random read realloc remove"
    " rename rewind rindex sbrk scanf select setbuf setjmp signal sleep snprintf sprintf srand "
    "sscanf"
    " stat stdarg stdbool stddef stdint stdio stdlib stpcpy strcasecmp strcat strchr strcmp strcoll"
    " strcpy strcspn strdup strerror string strings strlen strncat strncmp strncpy strndup strnlen"
    " strpbrk strrchr strsep strspn strstr strtod strtof strtok strtol strtoul system time tmpfile"
    " tolower toupper ungetc unlink vfprintf vprintf vsnprintf wait wchar write ";

/// What nvcc declares in every file, with or without an f at the end, and what cuBLAS adds.
constexpr std::string_view kCuda =
    " blockDim blockIdx cospi dim3 erfcinv erfcx erfinv fdivide gridDim half half2 max min norm"
    " norm3d norm4d normcdf normcdfinv nv rcbrt rhypot rnorm rsqrt sincospi sinpi threadIdx "
    "warpSize ";
constexpr std::string_view kCudaPrefixes[] = {"cuda", "cublas", "cudnn"};

bool listed(std::string_view list, const std::string& word) {
  return list.find(" " + word + " ") != std::string_view::npos;
}

bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_letter(char c) { return is_lower(c) || (c >= 'A' && c <= 'Z'); }
bool is_alphanumeric(char c) { return is_letter(c) || (c >= '0' && c <= '9'); }

/// The other identifiers belong to the compiler.
bool is_plain_identifier(const std::string& name) {
  return !name.empty() && is_letter(name[0]) && name.find("__") == std::string::npos &&
         std::ranges::all_of(name, [](char c) { return is_alphanumeric(c) || c == '_'; });
}

bool is_reserved(const std::string& name) {
  const auto starts = [&](std::string_view prefix) { return name.starts_with(prefix); };
  const auto ends = [&](std::string_view suffix) { return name.ends_with(suffix); };
  return listed(kKeywords, name) || listed(kMacrosAndTypes, name) || listed(kMaths, name) ||
         ((ends("f") || ends("l")) && listed(kMaths, name.substr(0, name.size() - 1))) ||
         ((starts("int") || starts("uint")) && ends("_t")) ||
         std::ranges::any_of(kMacroPrefixes, starts) ||
         (std::ranges::none_of(name, is_lower) && std::ranges::any_of(kMacroSuffixes, ends));
}

bool is_reserved_in_cuda(const std::string& name) {
  const auto starts = [&](std::string_view prefix) {
    return name.starts_with(prefix) && (name == prefix || name[prefix.size()] != '_');
  };
  return listed(kCuda, name) || std::ranges::any_of(kCudaPrefixes, starts) ||
         (name.ends_with('f') && listed(kCuda, name.substr(0, name.size() - 1)));
}

/// Long names in capitals are left to the macros of whichever headers come before ours.
bool is_safe(const std::string& name) {
  return is_plain_identifier(name) && !is_reserved(name) &&
         (name.size() <= 2 || std::ranges::any_of(name, is_lower));
}

}  // namespace

void require_entry_name(const std::string& name, bool is_cuda) {
  if (!is_plain_identifier(name)) {
    ir::fail<Error>(
        "the name '{}' is no C identifier: start with a letter, and go on with letters, digits and "
        "single underscores",
        codegen::comment_text(name));
  }
  if (is_cuda && is_reserved_in_cuda(name))
    ir::fail<Error>("the name '{0}' is taken in CUDA or its libraries: try 'my_{0}'", name);
  if (is_reserved(name) || listed(kLibrary, name) || name == "ct" || name == "CT") {
    ir::fail<Error>(
        "the name '{0}' is taken in C, C++, their libraries or the generated code: try 'my_{0}'",
        name);
  }
}

std::string Identifiers::claim(const std::string& wanted, const std::string& prefix) {
  if (is_safe(wanted) && taken_.insert(wanted).second) return wanted;
  std::string stem = prefix + "_";
  for (const char c : wanted) {
    if (is_alphanumeric(c) || stem.back() != '_') stem += is_alphanumeric(c) ? c : '_';
  }
  if (stem.back() == '_') stem.pop_back();
  std::string name = stem;
  for (int count = 2; !is_safe(name) || !taken_.insert(name).second; ++count)
    name = fmt::format("{}_{}", stem, count);
  return name;
}

}  // namespace croton::emit
