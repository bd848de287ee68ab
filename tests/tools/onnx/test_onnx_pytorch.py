"""Models that PyTorch exports with run-time sizes, against PyTorch itself."""

import io

import pytest
from onnx_helpers import assert_agree

import croton as ct

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional


class Wrapped(nn.Module):
    def __init__(self, layer, call):
        super().__init__()
        self.layer, self.call = layer, call

    def forward(self, x):
        return self.call(self.layer, x)


def causal_attention(layer, x):
    q, k, v = layer(x).view(x.shape[0], x.shape[1], 3, 2, -1).permute(2, 0, 3, 1, 4)
    y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    return functional.gelu(functional.layer_norm(y.transpose(1, 2).flatten(2), [8]) + x)


def pyramid(layer, x):
    small = layer(functional.pad(x[:, None], [1, 1, 2, 0], "reflect"))
    large = functional.interpolate(small, size=x.shape[1:], mode="bilinear")
    return torch.cat([large, x[:, None].expand(-1, 2, -1, -1)], 1).roll(1, 2)[:, :, 1:].mean(3)


MODELS = {
    "attention": lambda: Wrapped(nn.Linear(8, 24), causal_attention),
    "lstm": lambda: Wrapped(nn.LSTM(8, 4, 2, bidirectional=True), lambda layer, x: layer(x)[0]),
    "pyramid": lambda: Wrapped(
        nn.Sequential(nn.Conv2d(1, 4, 3, 2), nn.GroupNorm(2, 4), nn.Hardswish()), pyramid
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("opset", [14, 20])
@pytest.mark.parametrize("name", MODELS)
def test_one_import_serves_every_size(name, opset):
    torch.manual_seed(0)
    module, file = MODELS[name]().eval(), io.BytesIO()
    sizes = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch", 1: "length"}}}
    example = (torch.zeros(2, 5, 8),)
    torch.onnx.export(module, example, file, opset_version=opset, dynamo=False, **sizes)
    function = ct.onnx.load(file.getvalue())
    for x in [torch.randn(1, 4, 8), torch.randn(3, 9, 8)]:
        assert_agree(function(x.numpy()), [module(x).detach().numpy()])
