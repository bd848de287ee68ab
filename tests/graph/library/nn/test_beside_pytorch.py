"""Layers, losses and solvers beside PyTorch's, from the same weights. Skipped without PyTorch."""

import numpy as np
import pytest
from helpers import assert_close, evaluate

import croton as ct
from croton import nn, solvers

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")


def flattened(results):
    if not isinstance(results, tuple | list):
        return [results]
    return [leaf for result in results for leaf in flattened(result)]


def train_beside(ours, theirs, shapes, rng, *, mode="interpret", wrap=lambda m, *x: m(*x), **masks):
    """Three steps of training and one prediction must agree, in results and in all state."""
    theirs = theirs.double()
    with torch.no_grad():
        for parameter in theirs.parameters():
            parameter += torch.tensor(rng.normal(0, 0.3, parameter.shape))
    ours.cast("float64").load_state(theirs.state_dict())
    assert list(ours.named_parameters()) == [name for name, _ in theirs.named_parameters()]
    inputs = [ct.tensor(f"x{i}", shape) for i, shape in enumerate(shapes)]
    outputs = flattened(wrap(lambda *x: ours(*x, training=True, **masks), *inputs))
    loss = sum(ct.mean(ct.sin(y + 1)) for y in outputs)
    updates = solvers.SGD(0.05).updates(loss, ours.parameters())
    train = ct.function(inputs, outputs, updates, mode=mode)
    predict = flattened(wrap(lambda *x: ours(*x, **masks), *inputs))
    optimizer = torch.optim.SGD(theirs.parameters(), 0.05)
    given = {k: torch.tensor(v) if isinstance(v, np.ndarray) else v for k, v in masks.items()}
    for function in [train] * 3 + [ct.function(inputs, predict, mode=mode)]:
        batch = [rng.normal(size=shape) for shape in shapes]
        theirs.train(function is train)
        wanted = flattened(wrap(lambda *x: theirs(*x, **given), *map(torch.tensor, batch)))
        for got, want in zip(function(*batch), wanted, strict=True):
            assert_close(got, want.detach().numpy(), rtol=1e-9, atol=1e-11)
        if function is train:
            optimizer.zero_grad()
            sum(torch.sin(y + 1).mean() for y in wanted).backward()
            optimizer.step()
    state = ours.state()
    assert state.keys() == theirs.state_dict().keys()
    for name, want in theirs.state_dict().items():
        assert_close(state[name], want.numpy(), name, rtol=1e-9, atol=1e-11)


STATS = {"affine": True, "track_running_stats": True}
LAYERS = [
    ("Linear", (4, 3), {}, (2, 5, 4)),
    ("Linear", (4, 3), {"bias": False}, (4,)),
    ("Conv1d", (4, 6, 3), {"groups": 2, "dilation": 2, "padding": 1}, (2, 4, 7)),
    ("Conv1d", (2, 3, 4), {"padding": "same", "padding_mode": "reflect"}, (2, 2, 5)),
    ("Conv2d", (2, 3, (3, 2)), {"stride": 2, "padding": (1, 0)}, (2, 2, 5, 4)),
    ("Conv2d", (2, 3, 3), {"padding": 1, "padding_mode": "circular"}, (1, 2, 4, 4)),
    ("Conv3d", (1, 2, 2), {"padding": 1, "padding_mode": "replicate"}, (2, 1, 2, 3, 2)),
    ("ConvTranspose1d", (4, 2, 3), {"stride": 2, "groups": 2, "output_padding": 1}, (2, 4, 3)),
    ("ConvTranspose2d", (2, 3, 3), {"stride": 2, "padding": 1}, (2, 2, 3, 3)),
    ("ConvTranspose3d", (1, 2, 2), {"dilation": 2, "bias": False}, (1, 1, 2, 2, 2)),
    ("BatchNorm1d", (3,), {"momentum": None}, (5, 3)),
    ("BatchNorm2d", (3,), {}, (2, 3, 2, 4)),
    ("BatchNorm3d", (2,), {"track_running_stats": False, "eps": 0.1}, (2, 2, 2, 1, 3)),
    ("InstanceNorm1d", (3,), {"affine": True}, (2, 3, 4)),
    ("InstanceNorm2d", (3,), STATS, (2, 3, 2, 4)),
    ("GroupNorm", (2, 6), {}, (2, 6, 3)),
    ("LayerNorm", ((3, 4),), {}, (2, 3, 4)),
    ("LayerNorm", (4,), {"bias": False}, (2, 4)),
    ("RMSNorm", (4,), {}, (2, 3, 4)),
    ("RNN", (3, 4, 2), {"nonlinearity": "relu", "batch_first": True}, (2, 5, 3)),
    ("RNN", (3, 4), {"bidirectional": True}, (5, 3)),
    ("GRU", (3, 4, 2), {"bidirectional": True}, (5, 2, 3)),
    ("GRU", (3, 4), {"bias": False}, (5, 2, 3)),
    ("LSTM", (3, 4, 2), {"bidirectional": True, "batch_first": True}, (2, 5, 3)),
    ("LSTM", (3, 4, 2), {"proj_size": 2}, (5, 2, 3)),
]


@pytest.mark.parametrize(("name", "sizes", "options", "shape"), LAYERS, ids=str)
def test_layers(name, sizes, options, shape, rng, mode):
    ours = getattr(nn, name[:-2] if name.endswith("d") and "Norm" in name else name)
    theirs = getattr(torch.nn, name)(*sizes, **options)
    train_beside(ours(*sizes, **options), theirs, [shape], rng, mode=mode)


def test_embedding_and_first_states(rng):
    indices = np.array([[1, 3, 3], [0, 1, 4]])
    train_beside(
        nn.Embedding(5, 2, padding_idx=1), torch.nn.Embedding(5, 2, padding_idx=1), [()], rng,
        wrap=lambda layer, x: x * layer(torch.tensor(indices)),
    )  # fmt: skip
    train_beside(
        nn.LSTM(3, 4), torch.nn.LSTM(3, 4), [(5, 2, 3), (1, 2, 4), (1, 2, 4)], rng,
        wrap=lambda layer, x, hidden, cell: layer(x, (hidden, cell)),
    )  # fmt: skip


BLOCKED = ~np.tri(3, 5, 1, dtype=bool)
PADDING = np.arange(5) >= np.array([[5], [2]])
ATTENTION = [
    ({}, [(3, 2, 6), (5, 2, 6), (5, 2, 6)], {"attn_mask": BLOCKED, "key_padding_mask": PADDING}),
    ({"batch_first": True, "kdim": 4, "vdim": 2}, [(2, 3, 6), (2, 5, 4), (2, 5, 2)],
     {"attn_mask": np.sin(np.arange(60.0)).reshape(4, 3, 5), "average_attn_weights": False}),
    ({"bias": False}, [(3, 6), (5, 6), (5, 6)], {"key_padding_mask": PADDING[1]}),
    ({}, [(3, 2, 6)] * 3, {"is_causal": True, "attn_mask": ~np.tri(3, dtype=bool)}),
]  # fmt: skip


@pytest.mark.parametrize(("options", "shapes", "masks"), ATTENTION)
def test_attention(options, shapes, masks, rng, mode):
    ours, theirs = (each.MultiheadAttention(6, 2, **options) for each in (nn, torch.nn))
    train_beside(ours, theirs, shapes, rng, mode=mode, **masks)


@pytest.mark.parametrize("name", ["weight_norm", "spectral_norm"])
@pytest.mark.parametrize("kind", ["Conv1d", "ConvTranspose1d"])
def test_weight_normalizations(name, kind, rng):
    def pair(theirs):
        ours = getattr(nn, name)(getattr(nn, kind)(2, 3, 2, dtype="float64"))
        return ours, getattr(theirs, name)(getattr(torch.nn, kind)(2, 3, 2).double())

    train_beside(*pair(torch.nn.utils), [(2, 2, 4)], rng)
    ours, theirs = pair(torch.nn.utils.parametrizations)
    ours.load_state(theirs.state_dict())
    assert_close(evaluate(lambda: ours.weight), theirs.eval().weight.detach().numpy())


def test_losses(rng):
    x, p = rng.normal(size=(4, 3)), rng.dirichlet([1, 1, 1], 4)
    labels, weight = np.array([2, -100, 0, 1]), np.array([0.5, 1, 2])
    cases = [
        ("mse_loss", x, p, {}),
        ("l1_loss", x, p, {}),
        ("huber_loss", x, p, {"delta": 0.5}),
        ("binary_cross_entropy", p[::-1].copy(), p, {}),
        ("binary_cross_entropy_with_logits", x, p, {"pos_weight": weight}),
        ("cross_entropy", x, labels, {"weight": weight, "label_smoothing": 0.2}),
        ("cross_entropy", x, p, {"weight": weight, "label_smoothing": 0.2}),
        ("nll_loss", x, labels, {"weight": weight}),
        ("kl_div", x, p, {}),
    ]
    for name, values, target, options in cases:
        ours = nn.cross_entropy_loss if name == "cross_entropy" else getattr(nn, name)
        given = {k: torch.tensor(v) if v is weight else v for k, v in options.items()}
        for reduction in ("mean", "sum", "none"):
            leaf = torch.tensor(values, requires_grad=True)
            theirs = getattr(torch.nn.functional, name)
            want = theirs(leaf, torch.tensor(target), reduction=reduction, **given)
            want.sum().backward()
            source = ct.shared(values)
            loss = ours(source, target, reduction=reduction, **options)
            got, slope = ct.function([], [loss, ct.grad(loss.sum(), source)], mode="interpret")()
            assert_close(got, want.detach().numpy(), name)
            assert_close(slope, leaf.grad.numpy(), name, atol=1e-14)


SOLVERS = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.9, "nesterov": True}),
    ("AdaGrad", {}),
    ("AdaGrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.2, "weight_decay": 0.1}),
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.9, "momentum": 0.5, "centered": True, "weight_decay": 0.1}),
    ("Adam", {}),
    ("Adam", {"betas": (0.5, 0.6), "amsgrad": True, "weight_decay": 0.1, "eps": 0.01}),
    ("AdamW", {}),
]


@pytest.mark.parametrize(("name", "options"), SOLVERS, ids=str)
@pytest.mark.parametrize(("dtype", "rtol"), [("float64", 1e-10), ("float32", 2e-5)])
def test_solvers_with_a_schedule_and_clipping(name, options, dtype, rtol, rng):
    first = [rng.normal(size=shape).astype(dtype) for shape in [(3, 9), (2,)]]
    ours, theirs = (
        [ct.shared(w) for w in first],
        [torch.tensor(w, requires_grad=True) for w in first],
    )
    solver = getattr(solvers, name)(
        0.05, schedule=solvers.cosine_decay(10), clip_value=2, clip_norm=6, **options
    )
    x = ct.scalar("x", dtype)
    step = ct.function([x], [], solver.updates(sum(((w - x) ** 2).sum() for w in ours), ours))
    optimizer = getattr(torch.optim, name.replace("Grad", "grad"))(theirs, 0.05, **options)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 10)
    for value in rng.normal(size=8).tolist():
        step(value)
        optimizer.zero_grad()
        sum(((w - value) ** 2).sum() for w in theirs).backward()
        torch.nn.utils.clip_grad_value_(theirs, 2)
        torch.nn.utils.clip_grad_norm_(theirs, 6)
        optimizer.step()
        scheduler.step()
    for got, want in zip(ours, theirs, strict=True):
        assert_close(got.get_value(), want.detach().numpy(), rtol=rtol, atol=rtol / 10)


def test_files_go_both_ways(tmp_path, rng):
    files = pytest.importorskip("safetensors.torch")

    def network(each, norm):
        return each.Sequential(each.Conv1d(2, 3, 2), norm(3), each.Flatten(), each.Linear(9, 2))

    ours, theirs = network(nn, nn.BatchNorm), network(torch.nn, torch.nn.BatchNorm1d)
    x = rng.normal(size=(5, 2, 4)).astype("float32")
    theirs(torch.tensor(x))
    files.save_file(theirs.bfloat16().state_dict(), tmp_path / "theirs")
    ours.load(tmp_path / "theirs")
    want = theirs.float().eval()(torch.tensor(x)).detach().numpy()
    assert_close(evaluate(ours, x), want, atol=1e-6)
    ours.save(tmp_path / "ours")
    other = network(torch.nn, torch.nn.BatchNorm1d).eval()
    other.load_state_dict(files.load_file(tmp_path / "ours"))
    assert np.array_equal(other(torch.tensor(x)).detach().numpy(), want)
