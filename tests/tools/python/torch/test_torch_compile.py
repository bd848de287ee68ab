"""A compiled function treats memory, sizes, state and errors as eager PyTorch does."""

import copy
import subprocess
import sys

import pytest
from torch_helpers import assert_same, check, compiled, flat, torch

import croton as ct
from croton.torch import _calling

nn, functional = torch.nn, torch.nn.functional


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_back_end_is_found_with_no_import_and_croton_does_not_import_pytorch():
    script = """
import importlib.metadata, sys
import croton
assert "torch" not in sys.modules
assert importlib.metadata.entry_points(group="torch_dynamo_backends")["croton"].load()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_changed_weights_are_seen_however_they_change():
    model = nn.Sequential(nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16), nn.Flatten(), nn.Linear(64, 64))
    fast, x = compiled(model.eval()), torch.randn(2, 8, 4, 4)
    changes = [
        lambda: None,
        lambda: model[0].weight.mul_(2),
        lambda: model[3].weight.data.add_(1),  # This one leaves the version counter alone.
        lambda: model[1].running_var.numpy().fill(3),
        lambda: setattr(model[3].weight, "data", torch.randn(64, 64)),
    ]
    with torch.no_grad():
        for change in changes:
            change()
            assert_same(fast(x), model(x))


def test_arguments_are_changed_in_place_also_through_views_and_aliases():
    def change(x, y, same):
        x[1:, ::2].mul_(2)
        y.t().add_(x.sum())
        same[0] = 7
        return x + 1, y

    def run(fn):
        x, y = torch.arange(12.0).reshape(3, 4), torch.ones(2, 6)[:, 1:4]
        results = fn(x, y, x[2])
        assert results[1] is y
        return results, x, y._base

    assert_same(run(compiled(change)), run(change))


def test_an_optimiser_compiles_too():
    def train(compile_step):
        torch.manual_seed(0)
        model = nn.Linear(3, 2)
        solver = torch.optim.AdamW(model.parameters(), 0.1, betas=(0.5, 0.75), foreach=True)
        step = compile_step(solver.step)
        for _ in range(3):
            model(torch.randn(4, 3)).square().sum().backward()
            step()
        return list(model.parameters())

    torch.compiler.reset()
    assert_same(train(lambda f: torch.compile(f, backend="croton")), train(lambda f: f))


@pytest.mark.parametrize("dynamic", [False, True])
def test_strides_are_eagers_and_inputs_are_read_where_they_lie(dynamic, monkeypatch):
    whole = torch.randn(4, 6, 5, 7)
    inputs = [
        whole.permute(2, 0, 3, 1),
        whole.contiguous(memory_format=torch.channels_last),
        whole[1:, ::2, 3, 2:],
        whole[0, 0, 0].expand(3, 7),
        whole[0, 0].unfold(1, 3, 2),
    ]
    shared, to_dlpack = [], _calling._HELPERS["share"]
    monkeypatch.setitem(_calling._HELPERS, "share", lambda x: shared.append(x) or to_dlpack(x))

    def fn(*xs):
        return [(x.sin(), x.transpose(0, 1) + 1, x.exp()[..., 1:]) for x in xs]

    got, want = flat(compiled(fn, dynamic=dynamic)(*inputs)), flat(fn(*inputs))
    assert_same(got, want)
    assert [y.stride() for y in got] == [y.stride() for y in want]
    assert [x.data_ptr() for x in shared] == [x.data_ptr() for x in inputs]
    assert dynamic or all(x.is_contiguous() for x in shared)


@pytest.mark.parametrize("trains", [False, True])
def test_results_alias_what_they_do_in_eager_mode_and_nothing_else(trains):
    def fn(x):
        y = x * 2
        return x.t()[1:], y, y[1], x.clone(), x * 2

    x = torch.ones(3, 4, requires_grad=trains).clone()
    results = compiled(fn)(x)
    memory = [each.untyped_storage().data_ptr() for each in (x, *results)]
    assert [memory.index(each) for each in memory] == [0, 0, 2, 2, 4, 5]
    results[1].add_(1)
    assert results[2].tolist() == [3] * 4 and results[4].sum() == 24


def test_a_weight_that_changes_before_the_backward_pass_is_an_error():
    layer, x = nn.Linear(3, 3), torch.ones(2, 3, requires_grad=True)
    y = compiled(layer)(x)
    with torch.no_grad():
        layer.weight.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_one_compilation_serves_all_sizes_and_numbers():
    def fn(x, count, factor):
        rows = x.shape[0]
        y = torch.cat([x, x[: rows // 2]]).flatten()[3:] * factor / rows**0.5
        return y + count, torch.arange(count + rows), functional.pad(x, [rows, -1]), 2 * rows

    fast = compiled(fn, dynamic=True)
    for place, (rows, columns, count, factor) in enumerate([(6, 5, 4, 0.3), (9, 4, 2, 1.7)]):
        x = torch.randn(rows, columns)
        with torch.compiler.set_stance("fail_on_recompile" if place else "default"):
            assert_same(fast(x, count, factor), fn(x, count, factor))


def test_a_backward_pass_that_is_given_only_derived_sizes():
    check(lambda x: functional.pad(x, [0, 10 - x.shape[1], 1, 0]), torch.randn(3, 5), dynamic=True)


def test_sizes_that_depend_on_data():
    def fn(x):
        return x[x > 0].sin(), x.nonzero(), torch.ones((x > 1).sum().item()) * x.max()

    check(fn, torch.randn(4, 5))


def test_branches_and_loops():
    def fn(x):
        y = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
        return torch.while_loop(lambda y: y.abs().sum() < 50, lambda y: (2 * y,), (y,))

    fast = compiled(fn)
    for x, first in (torch.ones(3), torch.sin), (-torch.ones(3), torch.cos):
        assert_same(fast(x), [32 * first(x)])


@pytest.mark.parametrize("checkpoint", [False, True])
def test_dropout_follows_the_seed_and_its_gradient_has_the_same_mask(checkpoint):
    def dropped(x):
        return functional.dropout(x, 0.25) * x

    def fn(x):
        if checkpoint:
            return torch.utils.checkpoint.checkpoint(dropped, x, use_reentrant=False), dropped(x)
        return dropped(x), dropped(x)

    fast, x = compiled(fn), torch.ones(10_000, requires_grad=True)
    torch.manual_seed(1)
    (first, beside), (second, _) = fast(x), fast(x)
    torch.manual_seed(1)
    assert fast(x)[0].equal(first) and not first.equal(second) and not first.equal(beside)
    assert_same(first.unique(), torch.tensor([0, 4 / 3]))
    assert abs((first == 0).float().mean() - 0.25) < 0.02
    assert_same(torch.autograd.grad(first.sum(), x), [2 * first])


def test_draws_have_their_distributions():
    def fn(weights):
        count = 20_000
        return (
            torch.rand(count),
            torch.empty(count).uniform_(2, 4),
            torch.randn(count),
            torch.normal(3.0, 2.0, [count]),
            torch.randint(2, 6, [count]),
            torch.randperm(count) / count,
            torch.bernoulli(weights[0].expand(count)),
            torch.multinomial(weights, count, replacement=True),
            torch.multinomial(weights.expand(count, 3), 2)[:, 1],
            torch.empty(count).exponential_(2),
        )

    def moments(draws):
        return torch.tensor([[x.double().mean(), x.double().std()] for x in draws])

    weights = torch.tensor([0.2, 0.7, 0.1])
    torch.testing.assert_close(
        moments(compiled(fn)(weights)), moments(fn(weights)), rtol=0.02, atol=0.03
    )


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_fused_encoder_layer_of_inference(norm_first):
    activation = "gelu" if norm_first else "relu"
    layer = nn.TransformerEncoderLayer(
        8, 2, 16, activation=activation, batch_first=True, norm_first=norm_first
    )
    x, future = torch.randn(3, 5, 8), torch.ones(5, 5, dtype=torch.bool).triu(1)

    def fn(x):
        return layer(x), layer(x, future), layer(x, src_key_padding_mask=future[1:4])

    layer.eval()
    with torch.no_grad():
        assert_same(compiled(fn, options={"mode": "interpret"})(x), fn(x))


def test_resizing_to_a_dynamic_size():
    def fn(x):
        return functional.interpolate(x[..., ::2], x.shape[2:], mode="linear")

    check(fn, torch.randn(2, 3, 7), dynamic=True)


def test_autocast():
    model = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.LayerNorm(16), nn.Linear(16, 4))

    def fn(x):
        with torch.autocast("cpu", torch.bfloat16):
            return model(x)

    check(fn, torch.randn(5, 8), tolerance=3e-2)


def test_an_lstm_is_compiled_where_dynamo_captures_it():
    model = nn.LSTM(3, 4, num_layers=2, bidirectional=True, batch_first=True)
    with torch._dynamo.config.patch(allow_rnn=True):
        check(copy.deepcopy(model), torch.randn(2, 3, 3))
        with torch.no_grad():
            x = torch.randn(2, 5, 3)
            assert_same(compiled(model)(x), model(x))


@pytest.mark.parametrize("trains", [False, True])
def test_all_unsupported_operators_are_named_at_once(trains):
    fast = compiled(lambda x: torch.special.airy_ai(x) * x + torch.geqrf(x.detach())[0])
    with pytest.raises(Exception, match=r"not support aten\.geqrf.*, aten\.special_airy_ai"):
        fast(torch.ones(3, 3, requires_grad=trains))


def test_bad_indices_and_failed_assertions_raise():
    def fn(table, indices):
        torch._assert_async(table.sum() > 0, "needs a positive sum")
        return functional.embedding(indices, table)

    fast, table = compiled(fn), torch.ones(3, 2)
    for index in 3, -1:
        with pytest.raises(IndexError):
            fast(table, torch.tensor([0, index]))
    with pytest.raises(ct.Error, match="needs a positive sum"):
        fast(-table, torch.tensor([0, 1]))
