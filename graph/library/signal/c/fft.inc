#include "fft_plan.inc"

/* One transform at a time, in the least memory. */
#define ELEMENT T
#define LANES 1
#define OWN(name) NAME(fft_##name)

CT_INLINE void OWN(fetch)(T* to, const T* from, size_t count, size_t step, size_t hop,
                          size_t lanes) {
  (void)hop, (void)lanes;
  for (size_t j = 0; j < count; ++j) to[j] = from[j * step];
}

CT_INLINE void OWN(deliver)(T* to, const T* from, size_t count, size_t step, size_t hop,
                            size_t lanes) {
  (void)hop, (void)lanes;
  for (size_t j = 0; j < count; ++j) to[j * step] = from[j];
}

#include "fft_passes.inc"

#include "fft_frames.inc"

CT_INLINE void NAME(fft)(const void* const* in, void* const* out, const int64_t* n, void* scratch) {
  NAME(fft_plan) plan;
  NAME(read_fft_plan)(&plan, in, out, n);
  if (plan.slots == 0) {
    /* One real frame needs no scratch memory: its spectrum has room for the work. */
    const OWN(source) from = {plan.from_real, plan.from_real + 1, 2, plan.window};
    OWN(passes)(plan.to_real, plan.to_imag, from, plan.size, plan.table);
    OWN(finish_real)(&plan, plan.to_real, plan.to_imag);
    return;
  }
  for (size_t signal = 0; signal < plan.signals; ++signal)
    OWN(frames)(&plan, signal, 0, plan.count, (T*)scratch);
}

#undef ELEMENT
#undef LANES
#undef OWN
