/* From signals to spectra and back, LANES frames at a time. It follows fft_passes.inc in each form,
   whose OWN(fetch) and OWN(deliver) move frames between memory and lanes. */

/* The transform of the plan's points. One with a large prime factor is a convolution with a chirp,
   by Bluestein's method. That overwrites `spare`, which may be the source. */
CT_INLINE void OWN(transform)(const NAME(fft_plan) * plan, ELEMENT* re, ELEMENT* im,
                              OWN(source) from, ELEMENT* spare) {
  const size_t size = plan->size, points = plan->points;
  if (size == points) {
    OWN(passes)(re, im, from, size, plan->table);
    return;
  }
  const T* chirp = plan->table + 2 * plan->room + (plan->is_halved ? 2 * (points / 2 + 1) : 0);
  const T* kernel = chirp + 2 * points;
  const ELEMENT zero = {0};
  for (size_t j = 0; j < points; ++j) {
    ELEMENT x_re = from.re[j * from.step], x_im = from.im[j * from.step];
    OWN(rotate)(&x_re, &x_im, chirp + 2 * j);
    re[j] = x_re;
    im[j] = x_im;
  }
  for (size_t j = points; j < size; ++j) re[j] = im[j] = zero;
  ELEMENT* spare_im = spare + plan->pitch;
  const OWN(source) padded = {re, im, 1, 0}, swapped = {spare_im, spare, 1, 0};
  OWN(passes)(spare, spare_im, padded, size, plan->table);
  for (size_t k = 0; k < size; ++k) OWN(rotate)(spare + k, spare_im + k, kernel + 2 * k);
  OWN(passes)(im, re, swapped, size, plan->table);
  for (size_t k = 0; k < points; ++k) OWN(rotate)(re + k, im + k, chirp + 2 * k);
}

/* Turns the spectrum of even + i odd samples into that of the real signal, or with the adjoint's
   twists the other way. Bins k and points - k depend on each other. The ends are left out. */
CT_INLINE void OWN(untangle)(const NAME(fft_plan) * plan, ELEMENT* re, ELEMENT* im) {
  const T* twists = plan->table + 2 * plan->room;
  for (size_t k = 1, mirror = plan->points - 1; k <= mirror; ++k, --mirror) {
    const ELEMENT mean_re = (T)0.5 * (re[k] + re[mirror]), mean_im = (T)0.5 * (im[k] - im[mirror]);
    ELEMENT gap_re = re[k] - re[mirror], gap_im = im[k] + im[mirror];
    OWN(rotate)(&gap_re, &gap_im, twists + 2 * k);
    re[k] = mean_re + gap_re;
    im[k] = mean_im + gap_im;
    re[mirror] = mean_re - gap_re;
    im[mirror] = gap_im - mean_im;
  }
}

/* Makes a real signal's spectrum from the transform of its points. */
CT_INLINE void OWN(finish_real)(const NAME(fft_plan) * plan, ELEMENT* re, ELEMENT* im) {
  const ELEMENT zero = {0};
  if (plan->is_halved) {
    OWN(untangle)(plan, re, im);
    re[plan->points] = plan->ends * (re[0] - im[0]);
    im[plan->points] = zero;
    re[0] += im[0];
  }
  re[0] *= plan->ends;
  im[0] = zero;
}

/* The adjoint of that. */
CT_INLINE void OWN(begin_real)(const NAME(fft_plan) * plan, ELEMENT* re, ELEMENT* im) {
  const ELEMENT zero = {0};
  im[0] = zero;
  if (plan->is_halved) {
    OWN(untangle)(plan, re, im);
    im[0] = plan->ends * (re[0] - re[plan->points]);
    re[0] += re[plan->points];
  }
  re[0] *= plan->ends;
  for (size_t k = plan->bins; k < plan->points; ++k) re[k] = im[k] = zero;
}

CT_INLINE void OWN(weigh)(const NAME(fft_plan) * plan, ELEMENT* samples) {
  for (size_t j = 0; plan->window && j < plan->length; ++j) samples[j] *= plan->window[j];
}

/* `work` is two buffers. The frames begin at `sample`, and their spectra at `bin`. */
CT_INLINE void OWN(analyse)(const NAME(fft_plan) * plan, size_t sample, size_t bin, size_t lanes,
                            ELEMENT* work) {
  const size_t length = plan->length;
  ELEMENT *work_im = work + plan->pitch, *re = work_im + plan->pitch, *im = re + plan->pitch;
  const ELEMENT zero = {0};
  OWN(source) from = {work, plan->is_halved ? work + 1 : work_im, plan->is_halved ? 2u : 1u, 0};
  OWN(fetch)(work, plan->from_real + sample, length, plan->step, plan->hop, lanes);
  if (!plan->is_real) {
    OWN(fetch)(work_im, plan->from_imag + sample, length, plan->step, plan->hop, lanes);
  } else if (plan->is_halved && plan->size == plan->points) {
    from.window = plan->window;
  } else {
    OWN(weigh)(plan, work);
    for (size_t j = 0; !plan->is_halved && j < length; ++j) work_im[j] = zero;
  }
  OWN(transform)(plan, re, im, from, work);
  if (plan->is_real) OWN(finish_real)(plan, re, im);
  OWN(deliver)(plan->to_real + bin, re, plan->bins, plan->bin_step, plan->bin_hop, lanes);
  OWN(deliver)(plan->to_imag + bin, im, plan->bins, plan->bin_step, plan->bin_hop, lanes);
}

/* The adjoint, up to frames that are still in lanes. They fill the buffer that it returns. */
CT_INLINE ELEMENT* OWN(synthesise)(const NAME(fft_plan) * plan, size_t bin, size_t lanes,
                                   ELEMENT* work) {
  ELEMENT *work_im = work + plan->pitch, *re = work_im + plan->pitch, *im = re + plan->pitch;
  const OWN(source) swapped = {work_im, work, 1, 0};
  OWN(fetch)(work, plan->from_real + bin, plan->bins, plan->bin_step, plan->bin_hop, lanes);
  OWN(fetch)(work_im, plan->from_imag + bin, plan->bins, plan->bin_step, plan->bin_hop, lanes);
  if (plan->is_real) OWN(begin_real)(plan, work, work_im);
  OWN(transform)(plan, im, re, swapped, work);
  if (!plan->is_halved) {
    OWN(weigh)(plan, re);
    return re;
  }
  const T* window = plan->window;
  for (size_t j = 0; j < plan->points; ++j) {
    work[2 * j] = window ? re[j] * window[2 * j] : re[j];
    work[2 * j + 1] = window ? im[j] * window[2 * j + 1] : im[j];
  }
  return work;
}

/* Adds the part of a frame that lies between `low` and `high`. The frame begins at `start`. */
CT_INLINE void OWN(add_frame)(T* signal, size_t low, size_t high, const T* frame, size_t start,
                              size_t length) {
  const size_t end = high < start + length ? high : start + length;
  size_t i = low > start ? low : start;
  for (; i + LANES <= end; i += LANES)
    *(ELEMENT*)(signal + i) += *(const ELEMENT*)(frame + (i - start));
  for (; LANES > 1 && i < end; ++i) signal[i] += frame[i - start];
}

/* Does the frames of one signal from `begin` to `end`. Where the adjoint's frames overlap, it makes
   the samples from the first one's start to the next call's, and computes again the earlier frames
   that reach into them. Each sample is then one sum in order, however the frames are shared out. */
CT_INLINE void OWN(frames)(const NAME(fft_plan) * plan, size_t signal, size_t begin, size_t end,
                           ELEMENT* work) {
  const size_t length = plan->length, hop = plan->hop, first_sample = signal * plan->samples;
  const int adds =
      plan->is_adjoint && plan->step == 1 && (hop != length || plan->samples != hop * plan->count);
  const size_t low = begin * hop, high = end == plan->count ? plan->samples : end * hop;
  if (adds) {
    const size_t earlier = (length - 1) / hop;
    for (size_t i = low; i < high; ++i) plan->to_real[first_sample + i] = 0;
    begin = begin > earlier ? begin - earlier : 0;
  }
  for (size_t frame = begin; frame < end; frame += LANES) {
    const size_t lanes = end - frame < LANES ? end - frame : LANES;
    const size_t sample = first_sample + frame * hop;
    const size_t bin = signal * plan->bins * plan->count + frame * plan->bin_hop;
    if (!plan->is_adjoint) {
      OWN(analyse)(plan, sample, bin, lanes, work);
      continue;
    }
    const ELEMENT* made = OWN(synthesise)(plan, bin, lanes, work);
    T* rows = (T*)(made == work ? work + 2 * plan->pitch : work);
    OWN(deliver)(adds ? rows : plan->to_real + sample, made, length, plan->step,
                 adds ? length : hop, lanes);
    if (!plan->is_real)
      OWN(deliver)(plan->to_imag + sample, made + plan->pitch, length, plan->step, hop, lanes);
    for (size_t lane = 0; adds && lane < lanes; ++lane) {
      OWN(add_frame)(plan->to_real + first_sample, low, high, rows + lane * length,
                     (frame + lane) * hop, length);
    }
  }
}
