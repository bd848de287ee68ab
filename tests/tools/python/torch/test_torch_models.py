"""Models from `transformers` give eager PyTorch's outputs and gradients at two batch sizes."""

import copy

import pytest
from torch_helpers import assert_same, compiled, torch
from torch_models import make_batch, make_model

import croton.torch

pytest.importorskip("transformers")

TWO_STAGES = {"hidden_sizes": [16, 32], "depths": [1, 1], "num_stages": 2}
SMALLER = {
    "bert": {"num_hidden_layers": 1},
    "gpt2": {"num_hidden_layers": 1},
    "resnet": TWO_STAGES,
    "convnext": TWO_STAGES | {"layer_scale_init_value": 0.5},
}
each_model = pytest.mark.parametrize("name", SMALLER)


def batches(name, labels, dtype=torch.float32):
    """The first is marked, so that one compilation must serve both."""
    for size in (3, 2):
        batch = make_batch(name, size, labels=labels)
        batch = {key: x.to(dtype) if x.is_floating_point() else x for key, x in batch.items()}
        for x in batch.values():
            torch._dynamo.mark_dynamic(x, 0)
        with torch.compiler.set_stance("default" if size == 3 else "fail_on_recompile"):
            yield batch


@each_model
def test_inference(name):
    model = make_model(name, **SMALLER[name]).eval()
    fast = compiled(model)
    with torch.no_grad():
        for batch in batches(name, labels=False):
            assert_same(fast(**batch).logits, model(**batch).logits)


@each_model
def test_training(name):
    # In float32, rounding can tip a ReLU or a maximum, and so make a gradient jump.
    dtype = torch.float64 if name == "resnet" else torch.float32
    model = make_model(name, **SMALLER[name]).to(dtype).train()
    eager = copy.deepcopy(model)
    fast = compiled(model)

    def step(call, owner, batch):
        outputs = call(**batch)
        gradients = torch.autograd.grad(outputs.loss, list(owner.parameters()))
        with torch.no_grad():
            for weight, gradient in zip(owner.parameters(), gradients, strict=True):
                weight -= 0.01 * gradient
        return outputs.loss, outputs.logits, gradients, list(owner.buffers())

    for batch in batches(name, labels=True, dtype=dtype):
        assert_same(step(fast, model, batch), step(eager, eager, batch), 1e-4)


def test_an_exported_model_has_open_sizes_and_tied_weights():
    model = make_model("gpt2", **SMALLER["gpt2"]).eval()
    sizes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("tokens", max=512)}
    ids = make_batch("gpt2", 3, labels=False)["input_ids"]
    program = torch.export.export(model, (ids,), dynamic_shapes=(sizes,))
    f = croton.torch.load(program)
    assert len(f.shared) == len(list(model.parameters()))
    for part in ids, ids[:1, :7]:
        assert_same(torch.from_numpy(f(part)["logits"]), model(part).logits)
