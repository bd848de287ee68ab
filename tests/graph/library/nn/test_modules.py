"""Modules as containers: names, tying, freezing, casting, summaries and calls."""

import copy
import functools
import io

import numpy as np
import pytest
from emitted import run_statements
from helpers import assert_close, evaluate

import croton as ct
from croton import nn


class Block(nn.Module):
    def __init__(self):
        self.gain = ct.shared(np.full(3, 2, "float32"))
        self.norm = nn.BatchNorm(3)
        self.inner = [nn.Linear(3, 3), {"last": nn.Linear(3, 3, bias=False)}]
        self.shifts = [ct.shared(np.ones(3, "float32"))]
        self.add_buffer("calls", np.int64(0))
        self.norm.owner = self

    def forward(self, x):
        y = self.inner[1]["last"](self.inner[0](self.norm(x))) * self.gain + self.shifts[0]
        return nn.with_update(y, self.calls, self.calls + 1)


PARAMETERS = [
    "gain", "shifts.0", "norm.weight", "norm.bias", "inner.0.weight", "inner.0.bias",
    "inner.1.last.weight",
]  # fmt: skip
BUFFERS = ["calls", "norm.running_mean", "norm.running_var", "norm.num_batches_tracked"]


def test_attributes_become_members_even_inside_containers():
    block = Block()
    assert list(block.named_parameters()) == PARAMETERS
    assert block.variables().keys() == block.state().keys() == {*PARAMETERS, *BUFFERS}
    assert block.get("inner.0.bias") is block.inner[0].bias and block.parameters()[0] is block.gain
    block.inner.append(nn.LayerNorm(3))
    del block.norm
    assert list(block.named_parameters())[2:] == [*PARAMETERS[4:], "inner.2.weight", "inner.2.bias"]


def test_training_reaches_inner_modules_and_functions(rng):
    seen = []

    def spy(x, training):
        seen.append(training)
        return x

    block = Block()
    model = nn.Sequential(spy, block, lambda x: nn.Sequential(spy)(x, training=False), spy)
    x = rng.normal(size=(4, 3)).astype("float32")
    evaluate(functools.partial(model, training=True), x)
    evaluate(model, x)
    assert seen == [True, False, True, False, False, False]
    assert block.calls.get_value() == 2 and block.norm.num_batches_tracked.get_value() == 1
    with pytest.raises(ZeroDivisionError):
        nn.Sequential(lambda x: 1 / 0)(x, training=True)
    assert not model.training


def test_sequential_is_a_list_of_layers():
    first, last = nn.Linear(2, 3), nn.Linear(3, 1)
    model = nn.Sequential(first, ct.relu, last)
    assert list(model) == [first, ct.relu, last] and model[-1] is last and len(model) == 3
    assert list(model[1:].state()) == ["2.bias", "2.weight"]
    model[2] = nn.Linear(3, 4, bias=False)
    model.append(nn.Sequential({"head": last}))
    assert list(model.named_parameters())[2:] == ["2.weight", "3.head.weight", "3.head.bias"]
    assert repr(model) == "<Sequential with 25 parameters to train>"


def test_freezing_holds_weights_still(rng):
    block = Block().freeze("inner").freeze("shifts.0").unfreeze("inner.0.bias")
    moving = ["gain", "norm.weight", "norm.bias", "inner.0.bias"]
    assert list(block.named_parameters()) == moving
    before = block.state()
    loss = (block(rng.normal(size=(4, 3)).astype("float32")) ** 2).sum()
    ct.function([], loss, ct.solvers.SGD(0.1).updates(loss, block.parameters()), mode="interpret")()
    changed = {name for name, value in block.state().items() if (value != before[name]).any()}
    assert changed == {*moving, "calls"}
    assert (
        block.freeze().parameters() == []
        and list(block.unfreeze().named_parameters()) == PARAMETERS
    )


def test_casting_keeps_ties_values_and_freezing(rng):
    block = Block()
    block.inner[1]["last"].weight = block.inner[0].weight
    x = rng.normal(size=(4, 3))
    before = evaluate(block, x.astype("float32"))
    assert block.freeze("inner.1").cast("float64") is block
    assert block.get("inner.1.last.weight") is block.inner[0].weight
    assert list(block.named_parameters()) == [*PARAMETERS[:4], "inner.0.bias"]
    assert {value.dtype.name for value in block.variables().values()} == {"float64", "int64"}
    assert_close(evaluate(block, x), before.astype("float64"), rtol=1e-5)
    assert block.cast("bfloat16").shifts[0].dtype == "bfloat16"


def test_moving_keeps_the_variables_and_their_values(pytestconfig):
    layer = nn.Linear(3, 2)
    weight, before = layer.weight, layer.state()
    assert layer.to(pytestconfig.getoption("device")) is layer and layer.weight is weight
    got = evaluate(layer, np.eye(3, dtype="float32"), mode="compile")
    assert_close(got, before["weight"].T + before["bias"])
    assert np.array_equal(layer.to("cpu").weight.get_value(), before["weight"])
    with pytest.raises(ct.DeviceError, match="tpu"):
        layer.to("tpu")


LAYERS = {
    "Linear": ((4, 2), lambda w: [w["weight"], w["bias"]]),
    "Conv1d": ((3, 2, 2), lambda w: [w["weight"], w["bias"]]),
    "ConvTranspose1d": ((3, 2, 2), lambda w: [w["weight"], w["bias"]]),
    "BatchNorm": ((3,), lambda w: list(w.values())[:4]),
    "LayerNorm": (((3, 4),), lambda w: [w["weight"], w["bias"]]),
    "RMSNorm": ((4,), lambda w: [w["weight"]]),
    "GroupNorm": ((1, 3), lambda w: [1, w["weight"], w["bias"]]),
    "GRU": ((4, 2, 2), lambda w: [w]),
    "LSTM": ((4, 2), lambda w: [w]),
    "MultiheadAttention": ((4, 2), lambda w: [w, 2]),
}


@pytest.mark.parametrize("name", LAYERS)
def test_from_params_shares_shared_values_and_copies_arrays(name, rng):
    kind, (sizes, arguments) = getattr(nn, name), LAYERS[name]
    layer = kind(*sizes)
    arrays = {key: value.get_value() for key, value in layer.variables().items()}
    twin, clone = (
        kind.from_params(*arguments(layer.variables())),
        kind.from_params(*arguments(arrays)),
    )
    assert type(twin) is kind and list(twin.variables()) == list(arrays)
    assert set(twin.parameters()) == set(layer.parameters())
    assert set(clone.parameters()).isdisjoint(layer.parameters())
    x = rng.normal(size=(2, 3, 4)).astype("float32")
    want, *others = evaluate(lambda x: [each(x)[0] for each in (layer, twin, clone)], x)
    assert all(np.array_equal(got, want) for got in others)


def test_a_computed_weight_is_used_but_not_listed():
    encoder = nn.Linear(3, 2, bias=False)
    model = nn.Sequential(encoder, nn.Linear.from_params(encoder.weight.T))
    assert list(model.variables()) == ["0.weight"]
    w = encoder.weight.get_value()
    assert_close(evaluate(model, np.eye(3, dtype="float32")), w.T @ w, atol=1e-7)
    with pytest.raises(ct.DTypeError, match=r"'1\.weight' is a computed tensor"):
        model.cast("float64")
    assert encoder.weight.dtype == "float32"


def test_summary():
    model = nn.Sequential(nn.Linear(99, 20, False), ct.relu, nn.RMSNorm(20).freeze())
    assert model.summary(ct.tensor("x", ("n", 99), "float32")).splitlines() == [
        "Name  Kind        Output          Count  Parameters",
        "      Sequential  float32[n, 20]",
        "0     Linear      float32[n, 20]  1,980  weight float32[20, 99]",
        "1     relu        float32[n, 20]",
        "2     RMSNorm     float32[n, 20]     20  weight float32[20] (frozen)",
        "2,000 parameters, 20 of them frozen; 8,000 bytes with buffers",
    ]
    assert "Output" not in model.summary() and "1,980" in model.summary()


def test_a_whole_training_step_can_be_saved_and_emitted(rng, tmp_path):
    model = nn.Sequential(
        nn.LSTM(2, 4), lambda result: result[0][-1], nn.BatchNorm(4), nn.Dropout()
    )
    x = ct.tensor("x", (3, 5, 2), "float32")
    loss = nn.mse_loss(model(x, training=True), 1)
    solver = ct.solvers.AdamW(0.1, schedule=ct.solvers.cosine_decay(5), clip_norm=1)
    step = ct.function([x], loss, solver.updates(loss, model.parameters()))
    batch = rng.normal(size=(3, 5, 2)).astype("float32")
    step.save(saved := io.BytesIO())
    step.emit(tmp_path)
    losses = [step(batch) for _ in range(4)]
    loaded = ct.load(io.BytesIO(saved.getvalue()))
    assert [loaded(batch) for _ in range(4)] == losses

    statements = f"""
        static model_state state;
        static char workspace[1 << 16];
        const float x[] = {{{", ".join(float(value).hex() for value in batch.flat)}}};
        float loss;
        model_state_init(&state);
        for (int i = 0; i < 4; ++i) {{
          if (model(x, &state, &loss, workspace)) return 1;
          printf("%.9g ", loss);
        }}"""
    printed = run_statements(tmp_path, statements, compiler="tcc")
    assert_close(np.array(printed.split(), "float32"), np.array(losses), rtol=1e-4)


W = np.ones((2, 3), "float32")
WRONG = {
    "Module does not define forward": lambda: nn.Module()(W),
    "there is no variable or module 'inne'": lambda: Block().freeze("inne"),
    "Linear has no variable 'scale'": lambda: Block().get("inner.0.scale"),
    r"'weight' is float32\[2, 3\], and cannot become": lambda: nn.Linear(3, 2).set("weight", W.T),
    "use its set_value": lambda: setattr(nn.Linear(3, 2), "weight", W),
    "already has a member 'gain'": lambda: Block().add_buffer("gain", W),
    "'state' is taken by the class": lambda: Block().add_buffer("state", W),
    "must not be empty or hold a dot": lambda: Block().add_parameter("a.b", W),
    "expected modules or functions": lambda: nn.Sequential([nn.Flatten()]),
    "no layer 1 among 1": lambda: nn.Sequential(ct.relu)[1],
    "give it this one's state": lambda: copy.copy(Block()),
    r"'bias' must have shape \[2\], not \[3\]": lambda: nn.Linear.from_params(W, W[0]),
    "but other weights are": lambda: nn.Linear.from_params(W, np.ones(2)),
    "'weight' must have 3 axes": lambda: nn.Conv1d.from_params(W),
    "'weight_hh_l0' is missing": lambda: nn.RNN.from_params({"weight_ih_l0": W}),
    "no place for 'weight_hh_l1'": lambda: nn.RNN.from_params(
        nn.RNN(3, 2).state() | {"weight_hh_l1": W}
    ),
}


@pytest.mark.parametrize("message", WRONG)
def test_wrong_calls_name_the_cause(message):
    with pytest.raises(ct.Error, match=message):
        WRONG[message]()


def test_nor_is_one_behind_an_attribute_or_a_bound_method():
    class Residual(nn.Module):
        def __init__(self, branch):
            self.branch = branch

        def forward(self, x):
            return x + self.branch(x)

    inner = nn.Linear(2, 2)
    assert len(nn.Sequential(inner.forward).state()) == 2
    model = nn.Sequential(Residual(lambda x: 2 * inner(x)))
    model(ct.tensor("x", (1, 2), "float32"))
    with pytest.raises(ct.Error, match="function at '0' calls a layer"):
        model.state()


def test_a_function_is_checked_before_it_has_run_and_through_other_modules():
    block = Block()
    with pytest.raises(ct.Error, match="function at '0' calls a layer"):
        nn.Sequential(lambda x: block(x) + 1).state()

    class Scaled(nn.Module):
        def __init__(self):
            self.scale, self.head = 2, nn.Linear(2, 2)
            self.body = nn.Sequential(nn.Linear(2, 2), lambda x: self.scale * x)

        def forward(self, x):
            return self.head(x)

    assert len(Scaled().body.parameters()) == 2
    hidden = [[Scaled().__call__]]
    model = nn.Sequential(lambda x: hidden[0][0](x))
    model(ct.tensor("x", (1, 2), "float32"))
    with pytest.raises(ct.Error, match="function at '0' calls a layer"):
        model.state()


def test_a_layer_that_only_a_function_reaches_is_not_silently_left_out(tmp_path):
    inner = nn.Linear(2, 2)
    model = nn.Sequential(nn.Linear(2, 2), lambda x: x + inner(x))
    model(ct.tensor("x", (1, 2), "float32"))
    for use in (model.state, model.parameters, lambda: model.save(tmp_path / "weights")):
        with pytest.raises(ct.Error, match=r"function at '1' calls a layer .* make the layer an"):
            use()
    assert "outside" in repr(model)
    inner.freeze()
    assert len(model.state()) == 2
    model.inner = inner.unfreeze()
    assert len(model.state()) == len(model.parameters()) == 4
