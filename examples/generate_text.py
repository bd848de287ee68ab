"""Generates text with a published GPT-2, in Python or as emitted C.

    pip install huggingface_hub safetensors tokenizers
    python generate_text.py "The tallest mountain is"
    python generate_text.py "The tallest mountain is" --emit gpt2

The keys and values of earlier tokens are shared values, which each call extends in place. One
compiled function takes the prompt and then each new token.
"""

import argparse
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import croton as ct

MAIN = r"""/* Prints the greedy continuation of the prompt. */
#include <stdio.h>
#include <stdlib.h>
#include "gpt2.h"

static const int64_t prompt[] = {%(prompt)s};
static const char *const pieces[] = {%(pieces)s};

int main(void) {
  int64_t length = sizeof prompt / sizeof *prompt, start = 0, token, next;
  const int64_t *tokens = prompt;
  void *weights = malloc(gpt2_weights_bytes()), *workspace = malloc(gpt2_workspace_bytes(length));
  gpt2_state *cache = malloc(sizeof *cache);
  FILE *file = fopen("gpt2.weights", "rb");
  if (!weights || !workspace || !cache || !file) return 1;
  if (gpt2_weights_check(weights, fread(weights, 1, gpt2_weights_bytes(), file))) return 1;
  gpt2_state_init_with_weights(weights, cache);
  for (int i = 0; i < %(count)d; ++i) {
    if (gpt2_with_weights(weights, tokens, &start, cache, &next, length, workspace)) return 1;
    fputs(pieces[next], stdout);
    fflush(stdout);
    start += length, token = next, tokens = &token, length = 1;
  }
  return puts("") < 0;
}
"""


def next_token(arrays: Mapping[str, np.ndarray], heads: int) -> ct.Function:
    """Takes new tokens and the position of the first, and gives the likeliest token to follow."""
    weights = {name: ct.shared(array, name=name) for name, array in arrays.items()}
    longest, width = arrays["wpe.weight"].shape
    tokens, start = ct.tensor("tokens", ("length",), "int64"), ct.tensor("start", (), "int64")
    positions = start + ct.arange(tokens.shape[0])
    # Attention skips the masked end of the cache, so a call costs what the text so far needs.
    is_visible = ct.arange(longest) <= positions[:, None]
    updates = {}

    def linear(x: ct.Tensor, name: str) -> ct.Tensor:
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def normalized(x: ct.Tensor, name: str) -> ct.Tensor:
        return ct.nn.LayerNorm.from_params(weights[f"{name}.weight"], weights[f"{name}.bias"])(x)

    def cached(new: ct.Tensor) -> ct.Tensor:
        cache = ct.shared(np.zeros((longest, heads, width // heads), "float32"))
        updates[cache] = cache.at[positions].set(new)
        return ct.moveaxis(updates[cache], 0, 1)

    def attention(x: ct.Tensor, name: str) -> ct.Tensor:
        parts = ct.reshape(linear(x, f"{name}.c_attn"), (-1, 3, heads, width // heads))
        queries, keys, values = ct.unstack(parts, axis=1)
        scores = ct.moveaxis(queries, 0, 1) @ cached(keys).mT * (width // heads) ** -0.5
        mixed = ct.softmax(ct.where(is_visible, scores, -np.inf)) @ cached(values)
        return linear(ct.reshape(ct.moveaxis(mixed, 0, 1), (-1, width)), f"{name}.c_proj")

    x = weights["wte.weight"][tokens] + weights["wpe.weight"][positions]
    for layer in range(sum(name.endswith("ln_1.weight") for name in arrays)):
        name = f"h.{layer}"
        x = x + attention(normalized(x, f"{name}.ln_1"), f"{name}.attn")
        wide = linear(normalized(x, f"{name}.ln_2"), f"{name}.mlp.c_fc")
        x = x + linear(ct.gelu(wide, approximate=True), f"{name}.mlp.c_proj")
    logits = weights["wte.weight"] @ normalized(x[-1], "ln_f")
    return ct.function([tokens, start], ct.argmax(logits), updates=updates)


def generate(f: ct.Function, prompt: list[int], count: int) -> Iterator[int]:
    tokens, start = prompt, 0
    for _ in range(count):
        tokens, start = [int(f(tokens, start))], start + len(tokens)
        yield tokens[0]


def emit(f: ct.Function, folder: Path, prompt: list[int], count: int, pieces: list[str]) -> None:
    f.emit(folder, name="gpt2", separate_weights=True)
    escaped = ("".join(f"\\{byte:03o}" for byte in piece.encode()) for piece in pieces)
    listed = {
        "prompt": ", ".join(map(str, prompt)),
        "pieces": ",\n".join(f'"{e}"' for e in escaped),
    }
    (folder / "main.c").write_text(MAIN % {**listed, "count": count})


def download(model: str) -> tuple[dict[str, np.ndarray], int, Any]:
    """The weights, the number of heads and the tokenizer."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    arrays = load_file(hf_hub_download(model, "model.safetensors"))
    settings = json.loads(Path(hf_hub_download(model, "config.json")).read_text(encoding="utf-8"))
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    renamed = {name.removeprefix("transformer."): array for name, array in arrays.items()}
    return renamed, settings["n_head"], tokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--tokens", type=int, default=40)
    parser.add_argument("--emit", type=Path, help="write a C program into this folder")
    given = parser.parse_args()
    arrays, heads, tokenizer = download(given.model)
    f, prompt = next_token(arrays, heads), tokenizer.encode(given.prompt).ids
    if given.emit:
        pieces = [tokenizer.decode([token]) for token in range(tokenizer.get_vocab_size())]
        emit(f, given.emit, prompt, given.tokens, pieces)
        print(f"cd {given.emit} && cc -O2 -march=native main.c gpt2.c -lm && ./a.out")
    else:
        print(tokenizer.decode([*prompt, *generate(f, prompt, given.tokens)]))


if __name__ == "__main__":
    main()
