"""Trains a small transformer to predict the next character of a text, then lets it write."""

import argparse
import sys
from pathlib import Path

import numpy as np

import croton as ct
from croton import nn

CONTEXT, WIDTH, HEADS, BATCH = 32, 64, 4, 16


class Block(nn.Module):
    def __init__(self) -> None:
        self.norm = nn.LayerNorm(WIDTH)
        self.attention = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 4 * WIDTH),
            ct.gelu,
            nn.Linear(4 * WIDTH, WIDTH),
            nn.Dropout(0.1),
        )

    def forward(self, x: ct.Tensor) -> ct.Tensor:
        x = x + self.attention(self.norm(x), is_causal=True)[0]
        return x + self.perceptron(x)


class Transformer(nn.Module):
    def __init__(self, characters: int, depth: int) -> None:
        small = nn.init.normal(scale=0.05)
        self.characters = nn.Embedding(characters, WIDTH, weight_init=small)
        self.positions = ct.shared(small((CONTEXT, WIDTH)))
        self.blocks = nn.Sequential(*(Block() for _ in range(depth)), nn.LayerNorm(WIDTH))
        self.scores = nn.Linear.from_params(self.characters.weight)

    def forward(self, codes: ct.Tensor) -> ct.Tensor:
        return self.scores(self.blocks(self.characters(codes) + self.positions))


def main(words: list[str]) -> tuple[list[float], str]:
    """Gives the loss of each step, and the text that was written."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="?", type=Path, default=Path(__file__).parents[1] / "LICENSE")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--depth", type=int, default=2)
    parser.add_argument("--precision", choices=["float16", "bfloat16"], help="of the products")
    options = parser.parse_args(words)

    text = " ".join(options.text.read_text("utf-8", "replace").split())
    if len(text) <= CONTEXT:
        parser.error(f"the text needs more than {CONTEXT} characters")
    alphabet, codes = np.unique(list(text), return_inverse=True)

    ct.random.seed(0)
    model = Transformer(len(alphabet), options.depth)
    passages = ct.tensor("passages", (BATCH, CONTEXT + 1), "int64")
    loss = nn.cross_entropy_loss(model(passages[:, :-1], training=True), passages[:, 1:])
    if options.precision:
        loss = nn.autocast(loss, options.precision)
    solver = ct.solvers.AdamW(
        5e-3,
        schedule=ct.solvers.warmup(20, ct.solvers.cosine_decay(options.steps)),
        clip_norm=1,
        loss_scale=ct.solvers.LossScale() if options.precision == "float16" else None,
    )
    vectors = [parameter for parameter in model.parameters() if parameter.ndim == 1]
    train = ct.function(
        [passages], loss, solver.updates(loss, model.parameters(), no_decay=vectors)
    )

    rng, losses = np.random.default_rng(0), []
    for step in range(1, options.steps + 1):
        starts = rng.integers(len(codes) - CONTEXT, size=(BATCH, 1))
        losses.append(float(train(codes[starts + np.arange(CONTEXT + 1)])))
        if step % 100 == 0:
            print(f"step {step}: loss {np.mean(losses[-100:]):.3f}")

    def extend(window: ct.Tensor, _: None) -> tuple[ct.Tensor, ct.Tensor]:
        chosen = ct.random.categorical(model(window[None])[0, -1] / 0.7)
        return ct.concat([window[1:], chosen[None]]), chosen

    write = ct.function([], ct.scan(extend, codes[:CONTEXT], None, length=300)[1])
    written = "".join(alphabet[write()])
    print(text[:CONTEXT] + written)
    return losses, written


if __name__ == "__main__":
    main(sys.argv[1:])
