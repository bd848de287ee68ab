"""Small models from `transformers`, with random weights, for `torch.compile`."""

from typing import Any

TOKENS, VOCABULARY, PIXELS, CLASSES = 64, 2000, 64, 10
_WORDS = {"vocab_size": VOCABULARY, "bos_token_id": 0, "eos_token_id": 0, "use_cache": False}
_TRANSFORMER = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
_STAGES = {"hidden_sizes": [32, 64, 128, 256], "depths": [1, 1, 1, 1]}

#: The class in `transformers`, and its configuration.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "bert": ("BertForSequenceClassification", {**_WORDS, **_TRANSFORMER, "intermediate_size": 512}),
    "gpt2": ("GPT2LMHeadModel", {**_WORDS, **_TRANSFORMER}),
    "resnet": (
        "ResNetForImageClassification",
        {**_STAGES, "embedding_size": 32, "layer_type": "basic"},
    ),
    "convnext": ("ConvNextForImageClassification", _STAGES),
    "llama": (
        "LlamaForCausalLM",
        {**_WORDS, **_TRANSFORMER, "intermediate_size": 384, "num_key_value_heads": 2},
    ),
    "vit": (
        "ViTForImageClassification",
        {**_TRANSFORMER, "intermediate_size": 512, "image_size": PIXELS, "patch_size": 8},
    ),
}


def make_model(name: str, **changes: Any) -> Any:
    """The same weights each time. Dropout is off, so that systems can be compared."""
    import torch
    import transformers

    kind = getattr(transformers, MODELS[name][0])
    config = kind.config_class(**MODELS[name][1] | changes, num_labels=CLASSES)
    for key, value in config.to_dict().items():
        if "drop" in key and isinstance(value, float):
            setattr(config, key, 0.0)
    torch.manual_seed(0)
    model = kind(config)
    # Left open, these two are settled inside the first call, which Dynamo cannot always follow.
    config.problem_type = "single_label_classification"
    model.loss_type = model.loss_type or "ForCausalLM"
    return model


def make_batch(name: str, size: int, *, labels: bool) -> dict[str, Any]:
    """The model's keyword arguments. With labels, it gives a loss too."""
    import torch

    torch.manual_seed(size)
    if "vocab_size" not in MODELS[name][1]:
        batch = {"pixel_values": torch.randn(size, 3, PIXELS, PIXELS)}
    else:
        lengths = torch.randint(TOKENS // 2, TOKENS + 1, (size, 1))
        batch = {
            "input_ids": torch.randint(VOCABULARY, (size, TOKENS)),
            "attention_mask": (torch.arange(TOKENS) < lengths).long(),
        }
    if labels:
        classifies = "Classification" in MODELS[name][0]
        batch["labels"] = torch.randint(CLASSES, (size,)) if classifies else batch["input_ids"] + 0
    return batch
