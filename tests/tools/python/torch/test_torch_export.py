"""`croton.torch.load` makes a function of an exported program."""

import copy

import numpy as np
import pytest
from emitted import run
from torch_helpers import assert_same, flat, torch

import croton as ct
from croton.torch import load

nn, Dim = torch.nn, torch.export.Dim


class Wrapped(nn.Module):
    def __init__(self, fn):
        super().__init__()
        self.fn = fn

    def forward(self, x):
        return self.fn(x)


def exported(model, x, sizes=None):
    return torch.export.export(model, (x,), dynamic_shapes=sizes and (sizes,))


def results(f, x):
    return [torch.from_numpy(y) for y in flat(f(x))]


def small_network():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(2, 4, 3),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(4, 3),
    )


def test_weights_are_named_shared_values_and_sizes_keep_their_names(tmp_path):
    model, x = small_network().eval(), torch.randn(3, 2, 6, 5)
    torch.export.save(exported(model, x, {0: Dim("batch")}), tmp_path / "model.pt2")
    f = load(tmp_path / "model.pt2")
    assert_same(results(f, x[:1]), model(x[:1]))

    f = load(exported(model, x, {0: Dim("batch"), 2: Dim("height", min=4)}))
    assert f.inputs[0].shape == (ct.Size("batch"), 2, ct.Size("height"), 5)
    {weight.name: weight for weight in f.shared}["5.bias"].set_value(np.ones(3, "float32"))
    model[5].bias.data.fill_(1)
    x = torch.randn(2, 2, 9, 5)
    assert_same(results(f, x), model(x))
    with pytest.raises(ct.Error, match="height must be at least 4"):
        f(x[:, :, :3])


def test_it_is_emitted_as_c(tmp_path):
    model, x = small_network().eval(), torch.randn(3, 2, 6, 5)
    load(exported(model, x, {0: Dim("batch")})).emit(tmp_path, "net", self_test=[x[:2].numpy()])
    run(["gcc", "-DNET_SELF_TEST", "net.c", "-lm", "-o", "net"], tmp_path)
    run([tmp_path / "net"], tmp_path)


def test_buffers_are_updated():
    model, x = small_network().train(), torch.randn(3, 2, 6, 5)
    f = load(exported(copy.deepcopy(model), x))
    for scale in 1, 2:
        assert_same(results(f, scale * x), model(scale * x))
    state = {each.name: torch.from_numpy(each.get_value()) for each in f.shared}
    assert_same([state[name] for name, _ in model.named_buffers()], list(model.buffers()))


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_a_recurrent_layer_is_imported_whole(kind):
    model = kind(3, 4, num_layers=2, bidirectional=True, batch_first=True)
    f = load(exported(model, torch.randn(2, 5, 3), {0: Dim.AUTO}), mode="interpret")
    x = torch.randn(3, 5, 3)
    assert_same(results(f, x), model(x))


def test_derived_sizes_and_named_outputs():
    model = Wrapped(lambda x: {"pairs": x.reshape(-1, 2).sum(1), "kept": x[x > 0]})
    f = load(exported(model, torch.randn(8), {0: 2 * Dim("half")}))
    x = torch.randn(12)
    assert f.output_names == ["pairs", "kept"]
    assert_same(results(f, x), model(x))
    with pytest.raises(ct.Error):
        f(x[:7])


@pytest.mark.parametrize(
    ("fn", "complaint"),
    [
        (lambda x: torch.special.airy_ai(torch.geqrf(x)[0]), "geqrf.*special_airy_ai"),
        (lambda x: x.add_(1), "changes its argument x"),
    ],
)
def test_what_is_unsupported_is_named(fn, complaint):
    with pytest.raises(ct.Error, match=complaint):
        load(exported(Wrapped(fn), torch.ones(2, 2)))


def test_a_module_must_be_exported_first():
    with pytest.raises(ct.DTypeError, match="not a Linear"):
        load(nn.Linear(1, 1))
