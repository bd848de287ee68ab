#include "croton/higher_functions.hpp"

#include "ir/coerce.hpp"

namespace croton {

Tensor gammainc(const Operand& a, const Operand& x) {
  return ir::elementwise("gammainc", {a, x}, a.site());
}
Tensor gammaincc(const Operand& a, const Operand& x) {
  return ir::elementwise("gammaincc", {a, x}, a.site());
}
Tensor log_gammainc(const Operand& a, const Operand& x) {
  return ir::elementwise("log_gammainc", {a, x}, a.site());
}
Tensor log_gammaincc(const Operand& a, const Operand& x) {
  return ir::elementwise("log_gammaincc", {a, x}, a.site());
}
Tensor gammaincinv(const Operand& a, const Operand& p) {
  return ir::elementwise("gammaincinv", {a, p}, a.site());
}
Tensor gammainccinv(const Operand& a, const Operand& p) {
  return ir::elementwise("gammainccinv", {a, p}, a.site());
}
Tensor betainc(const Operand& a, const Operand& b, const Operand& x) {
  return ir::elementwise("betainc", {a, b, x}, a.site());
}
Tensor betaincc(const Operand& a, const Operand& b, const Operand& x) {
  return ir::elementwise("betaincc", {a, b, x}, a.site());
}
Tensor log_betainc(const Operand& a, const Operand& b, const Operand& x) {
  return ir::elementwise("log_betainc", {a, b, x}, a.site());
}
Tensor log_betaincc(const Operand& a, const Operand& b, const Operand& x) {
  return ir::elementwise("log_betaincc", {a, b, x}, a.site());
}
Tensor betaincinv(const Operand& a, const Operand& b, const Operand& p) {
  return ir::elementwise("betaincinv", {a, b, p}, a.site());
}
Tensor betainccinv(const Operand& a, const Operand& b, const Operand& p) {
  return ir::elementwise("betainccinv", {a, b, p}, a.site());
}
Tensor jv(const Operand& v, const Operand& x) { return ir::elementwise("jv", {v, x}, v.site()); }
Tensor yv(const Operand& v, const Operand& x) { return ir::elementwise("yv", {v, x}, v.site()); }
Tensor iv(const Operand& v, const Operand& x) { return ir::elementwise("iv", {v, x}, v.site()); }
Tensor ive(const Operand& v, const Operand& x) { return ir::elementwise("ive", {v, x}, v.site()); }
Tensor log_iv(const Operand& v, const Operand& x) {
  return ir::elementwise("log_iv", {v, x}, v.site());
}
Tensor kv(const Operand& v, const Operand& x) { return ir::elementwise("kv", {v, x}, v.site()); }
Tensor kve(const Operand& v, const Operand& x) { return ir::elementwise("kve", {v, x}, v.site()); }
Tensor log_kv(const Operand& v, const Operand& x) {
  return ir::elementwise("log_kv", {v, x}, v.site());
}
Tensor j0(const Operand& x) { return ir::elementwise("j0", {x}, x.site()); }
Tensor j1(const Operand& x) { return ir::elementwise("j1", {x}, x.site()); }
Tensor i0(const Operand& x) { return ir::elementwise("i0", {x}, x.site()); }
Tensor i1(const Operand& x) { return ir::elementwise("i1", {x}, x.site()); }
Tensor i0e(const Operand& x) { return ir::elementwise("i0e", {x}, x.site()); }
Tensor i1e(const Operand& x) { return ir::elementwise("i1e", {x}, x.site()); }
Tensor ndtri_exp(const Operand& x) { return ir::elementwise("ndtri_exp", {x}, x.site()); }
Tensor owens_t(const Operand& h, const Operand& a) {
  return ir::elementwise("owens_t", {h, a}, h.site());
}
Tensor hyp2f1(const Operand& a, const Operand& b, const Operand& c, const Operand& x) {
  return ir::elementwise("hyp2f1", {a, b, c, x}, a.site());
}

}  // namespace croton
