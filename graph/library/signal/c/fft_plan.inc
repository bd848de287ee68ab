#pragma once

/* What fft.cpp asks for. Layout in fft.hpp explains the sizes, and fft_table.hpp the table. */
typedef struct {
  size_t length, room, size, signals, samples, count, hop, step, bin_hop, bin_step, slots;
  int is_adjoint, is_real;
  /* A real signal of even length is transformed as half as many complex `points`. */
  int is_halved;
  size_t points, bins;
  /* The distance from a buffer's real parts to its imaginary ones. */
  size_t pitch;
  /* The factor of the bins that are their own mirror images. */
  T ends;
  const T *table, *window, *from_real, *from_imag;
  T *to_real, *to_imag;
} NAME(fft_plan);

CT_INLINE void NAME(read_fft_plan)(NAME(fft_plan) * plan, const void* const* in, void* const* out,
                                   const int64_t* n) {
  /* Five flat inputs come first, and then five empty ones, whose shapes are 0 and two sizes. */
  plan->room = (size_t)n[7];
  plan->size = n[4] ? (size_t)((const int64_t*)in[4])[0] : plan->room;
  plan->length = n[23] ? plan->size : (size_t)n[6];
  plan->signals = (size_t)n[9];
  plan->samples = (size_t)n[10];
  plan->count = (size_t)n[12];
  plan->slots = (size_t)n[13];
  plan->hop = (size_t)n[15];
  plan->step = (size_t)n[16];
  plan->bin_hop = (size_t)n[18];
  plan->bin_step = (size_t)n[19];
  plan->is_adjoint = n[20] != 0;
  plan->is_real = n[21] != 0;
  plan->ends = n[22] ? (T)0.5 : (T)1;
  plan->is_halved = plan->is_real && plan->length % 2 == 0;
  plan->points = plan->is_halved ? plan->length / 2 : plan->length;
  plan->bins = plan->is_real ? plan->length / 2 + 1 : plan->length;
  plan->pitch = plan->size + 2;
  plan->table = (const T*)in[0];
  plan->window = n[1] ? (const T*)in[1] : 0;
  plan->from_real = (const T*)in[2];
  plan->from_imag = (const T*)in[3];
  plan->to_real = (T*)out[1];
  plan->to_imag = (T*)out[2];
}
