"""Published models as ONNX files with open sizes, most from weights on Hugging Face."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

FOLDER = Path.home() / ".cache/croton-bench"

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


def export(
    path: Path, model: Any, compute: Callable[..., Any], axes: dict[str, Any], *inputs: Any
) -> None:
    """`compute` runs the model on the inputs. `axes` names each input, and its open sizes."""
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, inputs: Any) -> Any:
            return compute(*inputs)

    names, shapes = list(axes), (tuple(axes.values()),)
    torch.onnx.export(
        Wrapper().eval(), (inputs,), path, input_names=names, dynamic_shapes=shapes, verbose=False
    )


def export_classifier(path: Path, model: Any) -> None:
    import torch

    export(path, model, lambda x: model(x).logits, {"x": {0: "batch"}}, torch.randn(2, 3, 224, 224))


def write_minilm(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def write_piper(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copy(hf_hub_download("rhasspy/piper-voices", voice), path)


def write_resnet50(path: Path) -> None:
    from transformers import AutoModelForImageClassification

    export_classifier(path, AutoModelForImageClassification.from_pretrained("microsoft/resnet-50"))


def write_mobilenetv2(path: Path) -> None:
    """The weights are random, so the statistics of its normalizations come from one batch."""
    import torch
    from transformers import MobileNetV2Config, MobileNetV2ForImageClassification

    torch.manual_seed(0)
    model = MobileNetV2ForImageClassification(MobileNetV2Config(num_labels=1000, tf_padding=False))
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    model.train()(torch.randn(4, 3, 224, 224))
    export_classifier(path, model)


def write_gpt2(path: Path) -> None:
    """It gives the last position's logits, and the longer cache of keys and values."""
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    def compute(tokens: Any, mask: Any, *past: Any) -> Any:
        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        out = model(input_ids=tokens, attention_mask=mask, past_key_values=cache, logits_to_keep=1)
        return out.logits, *(x for kept in cache.layers for x in (kept.keys, kept.values))

    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", dtype=torch.float32)
    past = [torch.randn(2, model.config.n_head, 5, 64) for _ in range(2 * model.config.n_layer)]
    axes = {"input_ids": {0: "batch", 1: "length"}, "attention_mask": {0: "batch", 1: "total"}}
    axes |= {f"past{i}": {0: "batch", 2: "past"} for i in range(len(past))}
    tokens, mask = torch.randint(1000, (2, 3)), torch.ones(2, 8, dtype=torch.int64)
    export(path, model, compute, axes, tokens, mask, *past)


WRITERS = {
    "minilm": write_minilm,
    "resnet50": write_resnet50,
    "mobilenetv2": write_mobilenetv2,
    "gpt2": write_gpt2,
    "piper": write_piper,
}


def published_model(name: str, folder: Path = FOLDER) -> Path:
    """Writes it if it is not there yet."""
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            WRITERS[name](Path(drafts, path.name))
            # The model comes after the file of its weights, so that it is never there without them.
            for draft in sorted(Path(drafts).iterdir(), reverse=True):
                draft.rename(folder / draft.name)
    return path
