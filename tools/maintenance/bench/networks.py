"""Training steps of published networks in bfloat16, written once for Croton and for PyTorch."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import croton as ct

Arrays = list[NDArray[Any]]
VOCABULARY = 50304  # GPT-2's 50,257, padded as is usual for tensor cores.


def gpt2(m: Any, depth: int, length: int, width: int) -> Any:
    nn, heads = m.nn, width // 64

    class Block(nn.Module):  # type: ignore[misc, name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.first, self.second = nn.LayerNorm(width), nn.LayerNorm(width)
            self.project, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
            self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

        def forward(self, x: Any) -> Any:
            parts = self.project(self.first(x)).reshape((-1, length, 3, heads, 64))
            query, key, value = (m.swapaxes(parts[:, :, i], 1, 2) for i in range(3))
            attended = m.swapaxes(m.attention(query, key, value, is_causal=True), 1, 2)
            x = x + self.mix(attended.reshape((-1, length, width)))
            return x + self.narrow(m.gelu(self.widen(self.second(x))))

    class Network(nn.Module):  # type: ignore[misc, name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.tokens, self.places = nn.Embedding(VOCABULARY, width), nn.Embedding(length, width)
            self.blocks = nn.Sequential(*(Block() for _ in range(depth)), nn.LayerNorm(width))

        def forward(self, tokens: Any) -> Any:
            return self.blocks(self.tokens(tokens) + self.places.weight) @ self.tokens.weight.T

    return Network()


def resnet(m: Any, depths: tuple[int, ...], width: int) -> Any:
    nn = m.nn

    def normalized(before: int, after: int, side: int, stride: int = 1) -> Any:
        conv = nn.Conv2d(before, after, side, stride=stride, padding=side // 2, bias=False)
        return nn.Sequential(conv, m.BatchNorm(after))

    class Bottleneck(nn.Module):  # type: ignore[misc, name-defined]
        def __init__(self, before: int, inner: int, stride: int) -> None:
            super().__init__()
            self.first = normalized(before, inner, 1)
            self.second = normalized(inner, inner, 3, stride)
            self.third = normalized(inner, 4 * inner, 1)
            self.bypass = normalized(before, 4 * inner, 1, stride) if before != 4 * inner else None

        def forward(self, x: Any) -> Any:
            y = self.third(m.relu(self.second(m.relu(self.first(x)))))
            return m.relu(y + (x if self.bypass is None else self.bypass(x)))

    class Network(nn.Module):  # type: ignore[misc, name-defined]
        def __init__(self) -> None:
            super().__init__()
            blocks, channels = [], width
            for level, depth in enumerate(depths):
                for i in range(depth):
                    blocks.append(Bottleneck(channels, width << level, 2 if level and not i else 1))
                    channels = 4 * width << level
            self.stem, self.blocks = normalized(3, width, 7, 2), nn.Sequential(*blocks)
            self.head = nn.Linear(channels, 1000)

        def forward(self, images: Any) -> Any:
            x = m.max_pool(m.relu(self.stem(images)), (3, 3), (2, 2), 1)
            return self.head(m.mean(self.blocks(x), axis=(2, 3)))

    return Network()


class Training(NamedTuple):
    """A step of AdamW on tokens, or of SGD with momentum on images."""

    build: Callable[[Any], Any]
    shape: tuple[int, ...]

    @property
    def sees_images(self) -> bool:
        return len(self.shape) == 4

    def arrays(self) -> Arrays:
        rng = np.random.default_rng(0)
        if not self.sees_images:
            return list(rng.integers(0, VOCABULARY, (2, *self.shape)))
        return [rng.standard_normal(self.shape, "float32"), rng.integers(0, 1000, self.shape[0])]

    def model(self) -> Any:
        ct.random.seed(0)
        model = self.build(CROTON)
        if not self.sees_images:
            for table in (model.tokens.weight, model.places.weight):
                table.set_value(0.02 * table.get_value())
        return model

    def function(self, **options: Any) -> ct.Function:
        """As under PyTorch's autocast, a ResNet's activations are halves and GPT-2's are not."""
        model = self.model()
        x, labels = (ct.tensor(f"x{i}", a.shape, a.dtype) for i, a in enumerate(self.arrays()))
        solver: ct.solvers.Solver
        if self.sees_images:
            model.cast("bfloat16")
            loss = ct.nn.cross_entropy_loss(model(x.astype("bfloat16"), training=True), labels)
            solver = ct.solvers.SGD(1e-3, momentum=0.9)
        else:
            loss = ct.nn.autocast(ct.nn.cross_entropy_loss(model(x), labels), "bfloat16")
            solver = ct.solvers.AdamW(1e-4)
        return ct.function([x, labels], [loss], solver.updates(loss, model.parameters()), **options)

    def torch_step(self, device: str, compiled: bool) -> Callable[[], list[Any]]:
        import torch
        from torch.nn import functional

        layers = SimpleNamespace(
            nn=torch.nn,
            BatchNorm=torch.nn.BatchNorm2d,
            attention=functional.scaled_dot_product_attention,
            gelu=functional.gelu,
            max_pool=functional.max_pool2d,
            **{name: getattr(torch, name) for name in ("mean", "relu", "swapaxes")},
        )
        model = self.build(layers)
        model.load_state_dict({k: torch.tensor(v) for k, v in self.model().state().items()})
        model.to(device)
        x, labels = (torch.as_tensor(array, device=device) for array in self.arrays())
        solver: torch.optim.Optimizer
        if self.sees_images:
            model.to(memory_format=torch.channels_last)
            x = x.contiguous(memory_format=torch.channels_last)
            solver = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9, fused=True)
        else:
            capturable = device != "cpu"
            solver = torch.optim.AdamW(model.parameters(), 1e-4, fused=True, capturable=capturable)

        def loss_of(x: Any, labels: Any) -> Any:
            with torch.autocast(device, torch.bfloat16):
                return functional.cross_entropy(model(x).flatten(0, -2), labels.flatten())

        forward = torch.compile(loss_of) if compiled else loss_of

        def step() -> list[Any]:
            solver.zero_grad()
            loss = forward(x, labels)
            loss.backward()
            solver.step()
            return [loss.detach()]

        return step


CROTON = SimpleNamespace(
    nn=ct.nn,
    BatchNorm=ct.nn.BatchNorm,
    attention=ct.nn.scaled_dot_product_attention,
    **{name: getattr(ct, name) for name in ("gelu", "max_pool", "mean", "relu", "swapaxes")},
)

NETWORKS = {
    "gpt2": Training(lambda m: gpt2(m, 12, 1024, 768), (16, 1024)),
    "resnet50": Training(lambda m: resnet(m, (3, 4, 6, 3), 64), (256, 3, 224, 224)),
}
#: The same kinds, at a size that the stand-in for a GPU can run.
SMALL_NETWORKS = {
    "small_gpt2": Training(lambda m: gpt2(m, 1, 8, 64), (2, 8)),
    "small_resnet": Training(lambda m: resnet(m, (1, 1), 4), (4, 3, 24, 24)),
}
