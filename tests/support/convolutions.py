"""Convolution and pooling as loops written from their definitions."""

from typing import NamedTuple

import numpy as np


class Geometry(NamedTuple):
    sizes: tuple
    window: tuple
    stride: tuple
    padding: tuple
    dilation: tuple

    def options(self):
        return {"stride": self.stride, "padding": self.padding, "dilation": self.dilation}

    def counts(self, ceil_mode=False):
        counts = []
        for size, window, stride, (before, after), dilation in zip(*self, strict=True):
            steps = (before + size + after - (window - 1) * dilation - 1) / stride
            partial = ceil_mode and steps % 1 > 0 and np.ceil(steps) * stride < before + size
            counts.append(int(steps) + 1 + int(partial))
        return tuple(counts)

    def position(self, place, tap):
        return np.multiply(place, self.stride) + np.multiply(tap, self.dilation) - self.margins(0)

    def margins(self, end):
        return np.array(self.padding)[:, end]

    def reads(self, place):
        """The taps of one window that are not padding, with the positions that they read."""
        for tap in np.ndindex(self.window):
            position = self.position(place, tap)
            if ((position >= 0) & (position < self.sizes)).all():
                yield tap, tuple(position)


def random_geometry(rng, rank):
    window, stride, dilation = (rng.integers(1, top, rank) for top in (7 - rank, 6 - rank, 4))
    padding = rng.integers(0, 3, (rank, 2))
    sizes = np.maximum((window - 1) * dilation + 1 - padding.sum(1), 1) + rng.integers(1, 5, rank)
    return Geometry(*(tuple(v.tolist()) for v in (sizes, window, stride, padding, dilation)))


def plain_conv(x, kernel, seed, geometry, groups):
    """The result, and the gradients of sum(seed * result) for x and the kernel."""
    y, for_x, for_kernel = np.zeros_like(seed), np.zeros_like(x), np.zeros_like(kernel)
    depth = kernel.shape[1]
    for out, *place in np.ndindex(seed.shape[1:]):
        first = out // (len(kernel) // groups) * depth
        at_y = (slice(None), out, *place)
        for tap, position in geometry.reads(place):
            at_x = (slice(None), slice(first, first + depth), *position)
            at_kernel = (out, slice(None), *tap)
            y[at_y] += x[at_x] @ kernel[at_kernel]
            for_x[at_x] += np.outer(seed[at_y], kernel[at_kernel])
            for_kernel[at_kernel] += seed[at_y] @ x[at_x]
    return [y, for_x, for_kernel]


def transform_error(*operands):
    """A bound for cuDNN's FFT and Winograd algorithms, which mix all elements of a tile.

    Transforms of n points in all err by eps * log2(n) of the product of the operands' norms.
    """
    *_, second, first = sorted(np.linalg.norm(np.ravel(x)) for x in operands)
    points = max(x.size for x in operands)
    bound = np.finfo(operands[0].dtype).eps * np.log2(points) * first * second
    assert bound < 0.5, "among whole numbers, a wrong term must still show"
    return bound


def plain_pools(x, seed, geometry):
    """Of one image: the maxima, their gradient, and the means without and with the padding."""
    maxima, gradient, means = np.full_like(seed, -np.inf), np.zeros_like(x), [0 * seed, 0 * seed]
    for place in np.ndindex(seed.shape):
        positions = [position for _, position in geometry.reads(place)]
        values = np.array([x[position] for position in positions])
        if positions:
            maxima[place] = values.max()
            gradient[positions[values.argmax()]] += seed[place]
        padded = sum(
            (geometry.position(place, tap) < geometry.sizes + geometry.margins(1)).all()
            for tap in np.ndindex(geometry.window)
        )
        with np.errstate(invalid="ignore"):
            means[0][place], means[1][place] = values.sum() / np.array([len(values), padded])
    return [maxima, gradient, *means]
