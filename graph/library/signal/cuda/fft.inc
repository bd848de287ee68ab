#include "team.inc"

template <class T>
struct ComplexOf {
  T re, im;

  CT_MEMBER ComplexOf operator+(ComplexOf b) const { return {re + b.re, im + b.im}; }
  CT_MEMBER ComplexOf operator-(ComplexOf b) const { return {re - b.re, im - b.im}; }
  CT_MEMBER ComplexOf operator*(T b) const { return {re * b, im * b}; }
  CT_MEMBER ComplexOf operator*(ComplexOf b) const {
    return {re * b.re - im * b.im, re * b.im + im * b.re};
  }
  CT_MEMBER ComplexOf conjugate() const { return {re, -im}; }
  CT_MEMBER ComplexOf swapped() const { return {im, re}; }
};

// What the launcher passes, in its order. c/fft_plan.inc reads the same.
template <class T>
struct FftArguments {
  const T *table, *window, *from_real, *from_imag;
  const Index* run_time_size;
  const T* carriers[5];
  T *columns, *to_real, *to_imag;
  Index table_size, window_size, real_size, imag_size, has_run_time_size;
  Index zero1, length, room, zero2, signals, samples, zero3, count, slots;
  Index zero4, hop, step, zero5, bin_hop, bin_step;
  Index is_adjoint, is_real, halves_ends, takes_size;
  Index part, widest;
  T* work;
};

// A team transforms a few frames side by side, in place, by decimation in frequency.
template <int N, class T>
struct Fft : FftArguments<T> {
  using Complex = ComplexOf<T>;
  Team<N> team;
  Index size;

  CT_MEMBER bool is_halved() const { return this->is_real && this->length % 2 == 0; }
  CT_MEMBER Index points() const { return is_halved() ? this->length / 2 : this->length; }
  CT_MEMBER Index bins() const { return this->is_real ? this->length / 2 + 1 : this->length; }
  CT_MEMBER T ends() const { return this->halves_ends ? (T)0.5 : (T)1; }
  CT_MEMBER T weight(Index j) const { return this->window_size > 0 ? this->window[j] : (T)1; }
  CT_MEMBER Complex entry(Index i) const { return {this->table[2 * i], this->table[2 * i + 1]}; }
  CT_MEMBER Index chirp() const { return this->room + (is_halved() ? points() / 2 + 1 : 0); }
  CT_MEMBER Complex& cell(int buffer, Index i, Index column) const {
    return ((Complex*)this->work)[(buffer * size + i) * this->widest + column];
  }

  static CT_MEMBER int radix_of(Index span) {
    if (span % 4 == 0) return 4;
    int radix = 2;
    while (span % radix != 0) ++radix;
    return radix;
  }

  // Where the passes leave bin k: at its index with the digits reversed.
  CT_MEMBER Index place_of(Index k) const {
    Index place = 0;
    for (Index span = size; span > 1;) {
      const int radix = radix_of(span);
      span /= radix;
      place += take(&k, radix) * span;
    }
    return place;
  }

  // With R of 0, the radix is any up to 31.
  template <int R>
  CT_MEMBER void pass(int buffer, Index width, int given, Index span) const {
    const int radix = R > 0 ? R : given;
    const Index apart = span / radix, root_step = size / radix, turn = size / span;
    team.each(root_step, width, [&](Index block, Index column) {
      const Index k = take(&block, apart), first = block * span + k;
      Complex x[R > 0 ? R : 31];
      for (int q = 0; q < radix; ++q) x[q] = cell(buffer, first + q * apart, column);
      for (int bin = 0; bin < radix; ++bin) {
        Complex sum = x[0];
        for (int q = 1; q < radix; ++q) sum = sum + x[q] * entry(q * bin % radix * root_step);
        cell(buffer, first + bin * apart, column) = sum * entry(bin * k * turn);
      }
    });
  }

  CT_MEMBER void passes(int buffer, Index width) const {
    for (Index span = size; span > 1; span /= radix_of(span)) {
      const int radix = radix_of(span);
      if (radix == 2) pass<2>(buffer, width, radix, span);
      if (radix == 3) pass<3>(buffer, width, radix, span);
      if (radix == 4) pass<4>(buffer, width, radix, span);
      if (radix == 5) pass<5>(buffer, width, radix, span);
      if (radix > 5) pass<0>(buffer, width, radix, span);
    }
  }

  // `point(j, column)` gives the input, and `result` then gives the output. A length with a large
  // prime factor takes Bluestein's convolution, in a second buffer.
  template <class F>
  CT_MEMBER void transform(Index width, F point) const {
    const bool is_direct = size == points();
    team.each(size, width, [&](Index j, Index column) {
      const Complex x = j < points() ? point(j, column) : Complex{0, 0};
      cell(0, j, column) = is_direct || j >= points() ? x : x * entry(chirp() + j);
    });
    for (int buffer = 0;; ++buffer) {
      passes(buffer, width);
      if (is_direct || buffer == 1) return;
      team.each(size, width, [&](Index k, Index column) {
        cell(1, k, column) =
            (cell(0, place_of(k), column) * entry(chirp() + points() + k)).swapped();
      });
    }
  }

  CT_MEMBER Complex result(Index k, Index column) const {
    if (size == points()) return cell(0, place_of(k), column);
    return cell(1, place_of(k), column).swapped() * entry(chirp() + k);
  }

  // As in c/fft_frames.inc, for one bin that is not an end.
  template <class F>
  CT_MEMBER Complex untangled(Index k, F bin) const {
    const Index low = lesser(k, points() - k);
    const Complex a = bin(low), b = bin(points() - low).conjugate();
    const Complex mean = (a + b) * (T)0.5, gap = (a - b) * entry(this->room + low);
    return k == low ? mean + gap : (mean - gap).conjugate();
  }

  // Frames are numbered through all signals.
  CT_MEMBER Index sample_at(Index frame, Index j) const {
    const Index within = take(&frame, this->count);
    return frame * this->samples + within * this->hop + j * this->step;
  }
  CT_MEMBER Index bin_at(Index frame, Index k) const {
    const Index within = take(&frame, this->count);
    return frame * bins() * this->count + within * this->bin_hop + k * this->bin_step;
  }

  CT_MEMBER void analyse(Index first, Index width) const {
    transform(width, [&](Index j, Index column) {
      const auto sample = [&](Index i) {
        return this->from_real[sample_at(first + column, i)] * weight(i);
      };
      if (is_halved()) return Complex{sample(2 * j), sample(2 * j + 1)};
      return Complex{sample(j), this->is_real ? 0 : this->from_imag[sample_at(first + column, j)]};
    });
    team.each(bins(), width, [&](Index k, Index column) {
      const auto bin = [&](Index i) { return result(i, column); };
      Complex y;
      if (this->is_real && (k == 0 || k == points())) {
        const Complex z = bin(0);
        y = {ends() * (!is_halved() ? z.re : k == 0 ? z.re + z.im : z.re - z.im), 0};
      } else {
        y = is_halved() ? untangled(k, bin) : bin(k);
      }
      this->to_real[bin_at(first + column, k)] = y.re;
      this->to_imag[bin_at(first + column, k)] = y.im;
    });
  }

  // Leaves the adjoint's frames for `synthesised`.
  CT_MEMBER void synthesise(Index first, Index width) const {
    transform(width, [&](Index k, Index column) {
      const auto bin = [&](Index i) {
        const Index at = bin_at(first + column, i);
        return Complex{this->from_real[at], this->from_imag[at]};
      };
      if (k >= bins()) return Complex{0, 0};
      if (!this->is_real || k > 0) return (is_halved() ? untangled(k, bin) : bin(k)).swapped();
      if (!is_halved()) return Complex{0, ends() * bin(0).re};
      return Complex{bin(0).re - bin(points()).re, bin(0).re + bin(points()).re} * ends();
    });
  }

  CT_MEMBER Complex synthesised(Index j, Index column) const {
    const Complex z = result(is_halved() ? j / 2 : j, column).swapped();
    return (is_halved() && j % 2 == 1 ? z.swapped() : z) * weight(j);
  }

  // Makes the samples of one signal from the start of frame `begin` to that of frame `end`.
  CT_MEMBER void overlap(Index signal, Index begin, Index end, Index earlier) const {
    const Index hop = this->hop, length = this->length;
    const Index low = begin * hop, high = end >= this->count ? this->samples : end * hop;
    T* samples = this->to_real + signal * this->samples;
    team.fill(samples + low, high - low, 0);
    end = lesser(end, this->count);
    for (Index frame = begin - lesser(begin, earlier); frame < end; frame += this->widest) {
      const Index width = lesser(this->widest, end - frame);
      const Index start = frame > begin ? frame * hop : low;
      synthesise(signal * this->count + frame, width);
      team.each(lesser(high, (frame + width - 1) * hop + length) - start, [&](Index i) {
        for (Index column = 0; column < width; ++column) {
          const Index j = start + i - (frame + column) * hop;
          if (j >= 0 && j < length) samples[start + i] += synthesised(j, column).re;
        }
      });
    }
  }

  // A part computes again the earlier frames that reach into its samples, so it takes enough of its
  // own to repay that. The last parts then have none.
  CT_MEMBER void overlap_part() const {
    const Index earlier = (this->length - 1) / this->hop, each = this->count > 0 ? this->count : 1;
    const Index own = (1 + pieces(4 * earlier, this->widest)) * this->widest - earlier;
    const Index last = lesser((this->part + 1) * own, this->signals * each);
    for (Index frame = this->part * own; frame < last; frame = (frame / each + 1) * each)
      overlap(frame / each, frame % each, last - frame / each * each, earlier);
  }

  CT_MEMBER void run() const {
    const bool tiles = this->hop == this->length && this->samples == this->hop * this->count;
    if (this->is_adjoint && this->step == 1 && !tiles) return overlap_part();
    const Index first = this->part * this->widest;
    const Index width = lesser(this->widest, this->signals * this->count - first);
    if (width <= 0) return;
    if (!this->is_adjoint) return analyse(first, width);
    synthesise(first, width);
    team.each(this->length, width, [&](Index j, Index column) {
      const Complex x = synthesised(j, column);
      this->to_real[sample_at(first + column, j)] = x.re;
      if (!this->is_real) this->to_imag[sample_at(first + column, j)] = x.im;
    });
  }
};

// The launcher gives each frame as much room as the table takes, which is enough for its buffers.
template <int N, class T, class... Rest>
CT_INLINE void fft(Team<N> team, const T* table, Rest... rest) {
  FftArguments<T> given = {table, rest...};
  const Index size = given.has_run_time_size ? *given.run_time_size : given.room;
  if (given.takes_size) given.length = size;
  Fft<N, T>{given, team, size}.run();
}
