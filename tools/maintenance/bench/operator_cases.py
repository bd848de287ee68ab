"""The rows of operators.py. Each has its operands, and its results in Croton and in PyTorch."""

from typing import Any, NamedTuple

import numpy as np
from workloads import Arrays

import croton as ct


def normal(*shapes: tuple[int, ...], dtype: str = "float32") -> Arrays:
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape).astype(dtype) for shape in shapes]


class Product(NamedTuple):
    rows: int
    depth: int
    columns: int
    dtype: str = "float32"

    def title(self) -> str:
        return f"{self.rows} x {self.depth} x {self.columns}, {self.dtype}"

    def arrays(self) -> Arrays:
        return normal((self.rows, self.depth), (self.depth, self.columns), dtype=self.dtype)

    def in_croton(self, a: Any, b: Any) -> Any:
        return [a @ b]

    def in_torch(self, torch: Any, a: Any, b: Any) -> Any:
        return [a @ b]


class Convolution(NamedTuple):
    """Of a batch of 8 square images. The gradients are of the images and the kernel."""

    inputs: int
    outputs: int
    size: int
    kernel: int
    stride: int = 1
    groups: int = 1
    gradients: bool = False

    def title(self) -> str:
        return (
            f"{self.kernel} x {self.kernel}, {self.inputs} to {self.outputs} channels"
            + f", size {self.size}"
            + (f", stride {self.stride}" if self.stride > 1 else "")
            + (f", {self.groups} groups" if self.groups > 1 else "")
            + (", gradients" if self.gradients else "")
        )

    def arrays(self) -> Arrays:
        return normal(
            (8, self.inputs, self.size, self.size),
            (self.outputs, self.inputs // self.groups, self.kernel, self.kernel),
            (8, self.outputs, self.size // self.stride, self.size // self.stride),
        )

    def in_croton(self, x: Any, w: Any, slope: Any) -> Any:
        y = ct.conv(x, w, self.stride, self.kernel // 2, groups=self.groups)
        return list(ct.vjp(y, [x, w], slope)) if self.gradients else [y]

    def in_torch(self, torch: Any, x: Any, w: Any, slope: Any) -> Any:
        geometry = [self.stride] * 2, [self.kernel // 2] * 2, [1, 1]
        if not self.gradients:
            return [torch.conv2d(x, w, None, *geometry, self.groups)]
        # Autograd would also run the convolution itself, which Croton leaves out.
        return torch.ops.aten.convolution_backward(
            slope, x, w, None, *geometry, False, [0, 0], self.groups, [True, True, False]
        )[:2]


class Attention(NamedTuple):
    """With 12 heads of 64."""

    length: int
    causal: bool = False
    gradients: bool = False

    def title(self) -> str:
        return (
            f"{self.length} tokens"
            + (", causal" if self.causal else "")
            + (", gradients" if self.gradients else "")
        )

    def arrays(self) -> Arrays:
        return normal(*[(1, 12, self.length, 64)] * 4)

    def in_croton(self, q: Any, k: Any, v: Any, slope: Any) -> Any:
        y = ct.nn.scaled_dot_product_attention(q, k, v, is_causal=self.causal)
        return list(ct.vjp(y, [q, k, v], slope)) if self.gradients else [y]

    def in_torch(self, torch: Any, q: Any, k: Any, v: Any, slope: Any) -> Any:
        q, k, v = (x.detach().requires_grad_(self.gradients) for x in (q, k, v))
        y = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=self.causal)
        return torch.autograd.grad(y, [q, k, v], slope) if self.gradients else [y]


class Factorisation(NamedTuple):
    """Of a positive definite matrix in float64. `solve` has 8 right-hand sides."""

    name: str
    size: int

    def title(self) -> str:
        return f"{self.name}, {self.size} x {self.size}"

    def arrays(self) -> Arrays:
        (a,) = normal((self.size, self.size), dtype="float64")
        return [a @ a.T / self.size + np.eye(self.size)]

    def in_croton(self, a: Any) -> Any:
        return self.factors(ct.linalg, a)

    def in_torch(self, torch: Any, a: Any) -> Any:
        return self.factors(torch.linalg, a)

    def factors(self, linalg: Any, a: Any) -> Any:
        if self.name == "solve":
            return [linalg.solve(a, a[:, :8])]
        result = getattr(linalg, self.name)(a)
        return [result] if self.name == "cholesky" else list(result)


class Spectrum(NamedTuple):
    """`stft` or `istft` of 8 signals of 160,000 samples, or of one frame. Frames overlap by 3/4."""

    size: int
    inverse: bool = False
    is_alone: bool = False

    def title(self) -> str:
        return f"{'istft' if self.inverse else 'stft'}, {self.size:,} points" + (
            ", one frame" if self.is_alone else ""
        )

    def arrays(self) -> Arrays:
        signals, samples = (1, self.size) if self.is_alone else (8, 160_000)
        frames = (samples - self.size) // (self.size // 4) + 1
        spectra = (signals, self.size // 2 + 1, frames)
        return normal(spectra, spectra) if self.inverse else normal((signals, samples))

    def in_croton(self, *parts: Any) -> Any:
        if self.inverse:
            return [ct.istft(parts[0], parts[1], self.size, window_type="hamming", center=False)]
        return list(ct.stft(parts[0], self.size, window_type="hamming", center=False))

    def in_torch(self, torch: Any, x: Any, window: Any) -> Any:
        """A spectrum is one complex tensor, whose frames are contiguous."""
        if self.inverse:
            return [torch.istft(x, self.size, window=window, center=False)]
        spectrum = torch.stft(x, self.size, window=window, center=False, return_complex=True)
        return [spectrum.real, spectrum.imag]

    def for_torch(self, torch: Any, *parts: Any) -> list[Any]:
        x = torch.complex(*parts).mT.contiguous().mT if self.inverse else parts[0]
        return [x, torch.hamming_window(self.size)]


Case = Product | Convolution | Attention | Factorisation | Spectrum

GROUPS: dict[str, list[Case]] = {
    "products": [
        *(Product(size, size, size) for size in (64, 256, 2048)),
        Product(1, 4096, 4096),
        Product(8, 4096, 4096),
        Product(32, 768, 3072),
        Product(4096, 4096, 16),
        Product(64, 16384, 64),
        Product(1024, 1024, 1024, "float64"),
        Product(32, 768, 3072, "float64"),
    ],
    "convolutions": [
        layer._replace(gradients=gradients)
        for layer in (
            Convolution(3, 64, size=224, kernel=7, stride=2),
            Convolution(64, 64, size=56, kernel=3),
            Convolution(256, 64, size=56, kernel=1),
            Convolution(512, 512, size=7, kernel=3),
            Convolution(144, 144, size=56, kernel=3, groups=144),
        )
        for gradients in (False, True)
    ],
    "attention": [
        Attention(512, gradients=True),
        Attention(2048, causal=True),
        Attention(2048, causal=True, gradients=True),
    ],
    "factorisations": [
        Factorisation(name, size)
        for name in ("cholesky", "solve", "qr", "eigh", "svd")
        for size in (200, 1200)
    ],
    "spectra": [
        case._replace(inverse=inverse)
        for case in (
            *(Spectrum(size) for size in (400, 509, 512, 1024, 2048)),
            *(Spectrum(size, is_alone=True) for size in (2**16, 2**16 + 1, 2**20)),
        )
        for inverse in (False, True)
    ],
}
