#include "expm.inc"
#include "matrix.inc"

OUTLINED void NAME(add_large_product)(const void* team, T* c, const T* a, const T* b,
                                      int64_t size) {
  NAME(multiply)(*(const NAME(team)*)team, c, size, 1, NAME(by_rows)(a, size),
                 NAME(by_rows)(b, size), size, size, size);
}

OUTLINED void NAME(blocked_expm)(const void* const* in, void* const* out, const int64_t* n,
                                 void* scratch, NAME(team) team) {
  const NAME(jets) jets = {n[0], n[1], NAME(add_large_product), &team};
  NAME(exponentiate)(jets, (T*)out[0], (const T*)in[0], (T*)scratch);
}
