#include "team.inc"

// A number with an exponent of its own. A part of a product may overflow where the whole does not.
template <class T>
struct Scaled {
  T mantissa;
  int exponent;

  static CT_MEMBER Scaled of(T x, int exponent = 0) {
    const int limit = 1 << 29;
    if (x == 0 || x - x != 0) return {x, 0};
    int more;
    x = (T)frexp(x, &more);
    exponent += more;
    return {x, exponent < -limit ? -limit : (exponent > limit ? limit : exponent)};
  }
  static CT_MEMBER Scaled product(Scaled a, Scaled b) {
    return of(a.mantissa * b.mantissa, a.exponent + b.exponent);
  }
  CT_MEMBER T value() const { return (T)ldexp(mantissa, exponent); }
};
