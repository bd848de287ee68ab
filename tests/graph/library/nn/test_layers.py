"""Each layer against its formula in NumPy. test_beside_pytorch.py trains them beside PyTorch's."""

import numpy as np
import pytest
from helpers import assert_close, check, check_grad, evaluate
from scipy import signal, special

import croton as ct
from croton import nn

F64 = {"dtype": "float64"}


def randomized(layer, rng):
    """The layer, with no weight left at 0 or 1, and those weights."""
    for parameter in layer.parameters():
        parameter.set_value(rng.normal(size=parameter.shape).astype(parameter.dtype))
    return layer, layer.state()


def standardized(x, axes, eps=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + eps)


def correlate(x, weight, bias):
    rows = [[signal.correlate(item, kernel, "valid")[0] for kernel in weight] for item in x]
    return np.array(rows) + bias.reshape(-1, *[1] * (x.ndim - 2))


def test_linear_embedding_and_flatten(rng):
    x, indices = rng.normal(size=(2, 3, 4)), np.array([[0, 4], [2, 2]])
    linear, w = randomized(nn.Linear(4, 5, **F64), rng)
    plain, v = randomized(nn.Linear(4, 2, bias=False, **F64), rng)
    table, e = randomized(nn.Embedding(5, 3, **F64), rng)
    check(
        lambda x, i: [linear(x), plain(x[0, 0]), table(i), nn.Flatten()(x), nn.Flatten(0)(x)],
        [x, indices],
        [x @ w["weight"].T + w["bias"], v["weight"] @ x[0, 0], e["weight"][indices],
         x.reshape(2, 12), x.ravel()],
        atol=1e-12,
    )  # fmt: skip
    assert plain.bias is None and list(v) == ["weight"]


def test_a_padding_row_is_zero_and_is_not_trained():
    table = nn.Embedding(4, 2, padding_idx=-3)
    assert not table.weight.get_value()[1].any() and table.weight.get_value()[0].all()
    slope = evaluate(lambda i: ct.grad(table(i).sum(), table.weight), [1, 2, 2, -3])
    assert slope[:, 0].tolist() == [0, 0, 2, 0]
    with pytest.raises(ct.IndexError, match="Embedding: index 4 is out of range"):
        evaluate(table, [4])


def test_convolutions(rng):
    x = rng.normal(size=(2, 3, 5, 6))
    layers, expected = {}, {}
    modes = {"zeros": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
    for mode, numpy_mode in modes.items():
        layer = nn.Conv2d(3, 2, (3, 2), (2, 1), "same", padding_mode=mode, **F64)
        layers[mode], w = randomized(layer, rng)
        padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 1)], numpy_mode)
        expected[mode] = correlate(padded, **w)[:, :, ::2]
    layers["transposed"], w = randomized(nn.ConvTranspose2d(3, 4, 2, stride=2, **F64), rng)
    tiles = np.einsum("nchw,coij->nohiwj", x, w["weight"]).reshape(2, 4, 10, 12)
    expected["transposed"] = tiles + w["bias"][:, None, None]
    line, w = randomized(nn.Conv1d(3, 2, 3, **F64), rng)
    layers["1d"], expected["1d"] = lambda x: line(x[:, :, 0]), correlate(x[:, :, 0], **w)
    cube, w = randomized(nn.Conv3d(1, 2, 2, **F64), rng)
    layers["3d"], expected["3d"] = lambda x: cube(x[:, None]), correlate(x[:, None], **w)
    each = lambda x: {name: layer(x) for name, layer in layers.items()}  # noqa: E731
    check(each, [x], expected, atol=1e-12, modes=["compile"], static=[True])
    check(each, [x], expected, atol=1e-12, modes=["interpret"], static=[False])


def test_normalizations(rng):
    x = rng.normal(3, 2, size=(3, 4, 2, 5))
    batch, b = randomized(nn.BatchNorm(4, track_running_stats=False, **F64), rng)
    group, g = randomized(nn.GroupNorm(2, 4, **F64), rng)
    layer, n = randomized(nn.LayerNorm((2, 5), 0.1, **F64), rng)
    rms, r = randomized(nn.RMSNorm(5, 0.1, **F64), rng)

    def per_channel(y, w):
        return y * w["weight"][:, None, None] + w["bias"][:, None, None]

    expected = [
        per_channel(standardized(x, (0, 2, 3)), b),
        standardized(x, (2, 3)),
        per_channel(standardized(x.reshape(3, 2, -1), 2).reshape(x.shape), g),
        standardized(x, (2, 3), 0.1) * n["weight"] + n["bias"],
        x / np.sqrt((x**2).mean(-1, keepdims=True) + 0.1) * r["weight"],
    ]
    layers = [batch, nn.InstanceNorm(4), group, layer, rms]
    check(lambda x: [each(x) for each in layers], [x], expected, atol=1e-12)
    check_grad(lambda x: [each(x) ** 2 for each in layers], [x], order=2, modes=["interpret"])


def test_statistics_keep_their_digits_far_from_zero_and_in_halves(rng):
    x = (1000 + rng.normal(size=(4, 512))).astype("float32")
    got = evaluate(nn.LayerNorm(512), x, mode="compile")
    assert_close(got, standardized(x.astype(float), 1).astype("float32"), atol=3e-4)
    # The squares of these overflow float16.
    x = rng.normal(0, 500, size=(4, 512)).astype("float16")
    got = evaluate(nn.LayerNorm(512, dtype="float16"), x, mode="compile")
    assert_close(got, standardized(x.astype(float), 1).astype("float16"), atol=1e-4)


@pytest.mark.parametrize("momentum", [0.25, None])
def test_running_statistics_update_unlisted_and_only_in_training(rng, mode, momentum):
    layer = nn.BatchNorm(3, momentum=momentum, **F64)
    x = ct.tensor("x", ("batch", 3, 2))
    # Only a gradient is asked for, and the statistics still follow.
    train = ct.function([x], ct.grad((layer(x, training=True) ** 3).sum(), x), mode=mode)
    predict = ct.function([x], layer(x), mode=mode)
    mean, variance = np.zeros(3), np.ones(3)
    for count in (1, 2, 3):
        batch = rng.normal(2, 3, size=(count + 1, 3, 2))
        train(batch)
        share = momentum or 1 / count
        mean += share * (batch.mean((0, 2)) - mean)
        variance += share * (batch.var((0, 2), ddof=1) - variance)
        want = (batch - mean[:, None]) / np.sqrt(variance[:, None] + 1e-5)
        assert_close(predict(batch), want, atol=1e-12)
    assert layer.num_batches_tracked.get_value() == 3
    with pytest.raises(ct.ShapeError, match="need two values per channel"):
        train(np.zeros((0, 3, 2)))
    assert_close(layer.running_mean.get_value(), mean)


def test_two_calls_update_the_statistics_in_turn(rng):
    layer, x = nn.BatchNorm(3, **F64), ct.tensor("x", (2, 4, 3))
    outputs = [layer(x[i], training=True) for i in (0, 1)]
    batches = rng.normal(size=(2, 4, 3))
    results = ct.function([x], outputs, mode="interpret")(batches)
    for result, batch in zip(results, batches, strict=True):
        assert_close(result, (batch - batch.mean(0)) / np.sqrt(batch.var(0) + 1e-5), atol=1e-12)
    assert layer.num_batches_tracked.get_value() == 2
    assert_close(layer.running_mean.get_value(), [0.09, 0.1] @ batches.mean(1))


def test_dropout(mode):
    x = ct.tensor("x", ("batch", 8, 50), "float32")
    y = nn.Dropout(0.25)(x, training=True)
    outputs = [y, ct.grad(y.sum(), x), nn.Dropout(0.5, shared_axes=-1)(x, training=True)]
    f = ct.function([x], [*outputs, nn.Dropout(1)(x, training=True)], mode=mode)
    ones = np.ones((20, 8, 50), "float32")
    first, slope, rows, none = f(ones)
    assert set(first.ravel()) == {0, np.float32(4 / 3)} and abs(first.mean() - 1) < 0.03
    assert np.array_equal(slope, first) and not np.array_equal(f(ones)[0], first)
    assert set(rows.sum(-1).ravel()) == {0, 100} and not none.any()
    for idle in (nn.Dropout(0)(x, training=True), nn.Dropout(0.5)(x)):
        assert idle is x


def test_weight_normalizations(rng):
    x = rng.normal(size=(2, 4))
    normed, w = randomized(nn.weight_norm(nn.Linear(4, 3, False, **F64)), rng)
    whole, v = randomized(nn.weight_norm(nn.Linear(4, 3, False, **F64), axis=None), rng)
    centred, c = randomized(nn.weight_standardization(nn.Linear(4, 3, False, **F64)), rng)
    weights = [
        w["weight_g"] * w["weight_v"] / np.linalg.norm(w["weight_v"], axis=1, keepdims=True),
        v["weight_g"] * v["weight_v"] / np.linalg.norm(v["weight_v"]),
        standardized(c["weight"], 1),
    ]
    check(lambda x: [normed(x), whole(x), centred(x)], [x], [x @ w.T for w in weights], atol=1e-12)

    layer = nn.Conv1d(2, 3, 2, **F64)
    before = layer.weight.get_value()
    assert_close(evaluate(lambda: nn.weight_norm(layer).weight), before)
    with pytest.raises(ct.Error, match="'weight' is normalised already"):
        nn.spectral_norm(layer)


def test_spectral_norm_finds_the_largest_singular_value(rng, mode):
    weight = rng.normal(size=(3, 5)) + 1
    layer = nn.spectral_norm(nn.Linear.from_params(weight))
    identity = ct.eye(5)
    predict = ct.function([], layer(identity), mode=mode)
    assert_close(predict().T, weight / np.linalg.norm(weight, 2), rtol=1e-6)

    weight = rng.normal(size=(3, 5))
    layer.weight_orig.set_value(weight)
    u = layer.weight_u.get_value()
    train = ct.function([], layer(identity, training=True), mode=mode)
    for _ in range(3):
        v = weight.T @ u / np.linalg.norm(weight.T @ u)
        u = weight @ v / np.linalg.norm(weight @ v)
        assert_close(train().T, weight / (u @ weight @ v))
        assert_close(predict().T, weight / (u @ weight @ v))


def recurrent_step(kind, w, suffix, x, h, c):
    a = x @ w["weight_ih" + suffix].T + w["bias_ih" + suffix]
    b = h @ w["weight_hh" + suffix].T + w["bias_hh" + suffix]
    if kind is nn.RNN:
        return np.tanh(a + b), c
    if kind is nn.GRU:
        reset, update, _ = np.split(special.expit(a + b), 3)
        return update * h + (1 - update) * np.tanh(a[-len(h) :] + reset * b[-len(h) :]), c
    (i, f, _, o), g = np.split(special.expit(a + b), 4), np.tanh(np.split(a + b, 4)[2])
    return o * np.tanh(f * c + i * g), f * c + i * g


def recurrent_item(kind, w, x, hidden):
    """Two layers in both directions, on one sequence."""
    last = []
    for layer in range(2):
        sides = []
        for suffix, order in [(f"_l{layer}", 1), (f"_l{layer}_reverse", -1)]:
            h = c = hidden[len(last)]
            rows = np.zeros((len(x), len(h)))
            for t in range(len(x))[::order]:
                h, c = recurrent_step(kind, w, suffix, x[t], h, c)
                rows[t] = h
            last.append(h)
            sides.append(rows)
        x = np.concatenate(sides, 1)
    return x, np.array(last)


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_recurrent_layers_stop_at_each_length(rng, kind):
    layer, w = randomized(kind(2, 3, 2, bidirectional=True, batch_first=True, **F64), rng)
    x, hidden, lengths = rng.normal(size=(3, 4, 2)), rng.normal(size=(4, 3, 3)), [4, 2, 0]
    outputs, last = np.zeros((3, 4, 6)), np.zeros((4, 3, 3))
    for i, n in enumerate(lengths):
        outputs[i, :n], last[:, i] = recurrent_item(kind, w, x[i, :n], hidden[:, i])

    def run(x, hidden, lengths=None):
        y, state = layer(x, (hidden, hidden) if kind is nn.LSTM else hidden, lengths=lengths)
        return [y, state[0] if kind is nn.LSTM else state]

    check_grad(run, [x, hidden, lengths], modes=["compile"])
    check(run, [x[0], hidden[:, 0]], [outputs[0], last[:, 0]], atol=1e-12, modes=["interpret"])
    x[1, 2:] = np.nan
    check(run, [x, hidden, lengths], [outputs, last], atol=1e-12, static=[False])
    slopes = evaluate(lambda *a: ct.grad(run(*a)[0].sum(), layer.parameters()), x, hidden, lengths)
    assert all(np.isfinite(slope).all() for slope in slopes)
    with pytest.raises(ct.Error, match="more than the number of steps"):
        evaluate(run, x, hidden, [1, 5, 1])


def test_gates_have_second_derivatives_and_dropout_between_layers(rng):
    layer = nn.LSTM(2, 2, 2, dropout=0.5, **F64)
    x = rng.normal(size=(3, 2, 2))
    check_grad(lambda x: layer(x)[0], [x], order=2, modes=["interpret"])

    def both(x):
        (plain, (first, _)), (noisy, (second, _)) = layer(x), layer(x, training=True)
        return [plain, noisy, first[0], second[0]]

    plain, noisy, first, second = evaluate(both, x)
    assert np.array_equal(first, second) and not np.allclose(plain, noisy) and noisy.all()


def softmax_or_zeros(scores):
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(special.softmax(scores, -1))


def test_attention_with_masks(rng):
    layer, w = randomized(nn.MultiheadAttention(6, 2, batch_first=True, **F64), rng)
    x, memory = rng.normal(size=(3, 4, 6)), rng.normal(size=(3, 5, 6))
    padding = np.arange(5) >= np.array([[5], [2], [0]])
    bias = rng.normal(size=(6, 4, 5))

    def attend(query, key, added):
        parts = zip(
            [query, key, key],
            *(np.split(w[f"in_proj_{n}"], 3) for n in ("weight", "bias")),
            strict=True,
        )
        q, k, v = ((y @ a.T + b).reshape(3, -1, 2, 3) for y, a, b in parts)
        weights = softmax_or_zeros(np.einsum("bqhf,bkhf->bhqk", q, k) / np.sqrt(3) + added)
        mixed = np.einsum("bhqk,bkhf->bqhf", weights, v).reshape(query.shape)
        return [mixed @ w["out_proj.weight"].T + w["out_proj.bias"], weights.mean(1)]

    def run(x, memory, padding, bias):
        masked = layer(x, memory, key_padding_mask=padding, attn_mask=bias)
        return [*layer(x, is_causal=True), *masked]

    expected = attend(x, x, np.triu(np.full((4, 4), -np.inf), 1))
    expected += attend(
        x, memory, np.where(padding[:, None, None], -np.inf, bias.reshape(3, 2, 4, 5))
    )
    check(run, [x, memory, padding, bias], expected, atol=1e-11)
    check_grad(run, [x, memory, padding, bias], modes=["interpret"], rtol=1e-5)


def test_scaled_dot_product_attention(rng):
    q, k, v = rng.normal(size=(2, 3, 4)), rng.normal(size=(2, 5, 4)), rng.normal(size=(2, 5, 2))
    allowed = np.arange(5) < np.array([[3], [0], [5]])
    attend = nn.scaled_dot_product_attention
    check(
        lambda q, k, v, m: [attend(q, k, v, m), attend(q, k, v, is_causal=True, scale=2)],
        [q, k, v, allowed],
        [softmax_or_zeros(np.where(allowed, q @ k.mT / 2, -np.inf)) @ v,
         softmax_or_zeros(np.where(np.tri(3, 5), q @ k.mT * 2, -np.inf)) @ v],
        atol=1e-12,
    )  # fmt: skip


def test_losses(rng):
    x, y, p = rng.normal(size=(4, 3)), rng.normal(size=(4, 3)), rng.dirichlet([1, 1, 1], 4)
    labels, weight = np.array([2, -1, 0, 2]), np.array([0.5, 1, 2])
    logs, counted = special.log_softmax(x, 1), labels >= 0
    picked, factors = -logs[np.arange(4), labels] * counted, weight[labels] * counted
    yes, no = -special.log_expit(x), -special.log_expit(-x)
    expected = {
        "mse": ((x - y) ** 2).mean(),
        "l1": abs(x - y).sum(),
        "huber": special.huber(0.7, x - y),
        "binary": (p * yes + (1 - p) * no).mean(),
        "logits": weight * p * yes + (1 - p) * no,
        "labels": picked.sum() / 3,
        "weighted": (picked * factors).sum() / factors.sum(),
        "smooth": 0.9 * picked - 0.1 * logs.mean(1) * counted,
        "soft": -(p * logs).sum(1).mean(),
        "kl": special.rel_entr(p, np.exp(logs)).sum() / 4,
        "nothing": np.float64(0),
    }

    def losses(x, y, p, labels):
        return {
            "mse": nn.mse_loss(x, y),
            "l1": nn.l1_loss(x, y, reduction="sum"),
            "huber": nn.huber_loss(x, y, delta=0.7, reduction="none"),
            "binary": nn.binary_cross_entropy(ct.sigmoid(x), p),
            "logits": nn.binary_cross_entropy_with_logits(
                x, p, pos_weight=weight, reduction="none"
            ),
            "labels": nn.cross_entropy_loss(x.T, labels, axis=0),
            "weighted": nn.nll_loss(ct.log_softmax(x), labels, weight=weight),
            "smooth": nn.cross_entropy_loss(x, labels, label_smoothing=0.1, reduction="none"),
            "soft": nn.cross_entropy_loss(x, p),
            "kl": nn.kl_div(ct.log_softmax(x), p, reduction="batchmean"),
            "nothing": nn.cross_entropy_loss(x, labels * 0 - 1),
        }

    check(losses, [x, y, p, labels], expected, atol=1e-12)
    check_grad(losses, [x, y, p, labels], modes=["interpret"])


def test_losses_stay_finite_at_the_edges(mode):
    def losses(p, logits):
        costs = [
            nn.binary_cross_entropy(p, np.array([0.0, 1, 1, 0]), reduction="sum"),
            nn.cross_entropy_loss(logits, np.array([1])),
            nn.binary_cross_entropy_with_logits(
                1000 * p, np.array([0.0, 1, 1, 0]), reduction="sum"
            ),
        ]
        return [*costs, *ct.grad(sum(costs), [p, logits])]

    *costs, by_p, by_logits = evaluate(losses, [0.0, 1, 0, 1], [[-np.inf, 0, 0]], mode=mode)
    assert_close(np.array(costs), np.array([200, np.log(2), 1000 + 2 * np.log(2)]))
    assert np.isfinite(by_p).all() and by_logits.tolist() == [[0, -0.5, 0.5]]
    with pytest.raises(ct.Error, match="binary_cross_entropy_with_logits takes logits"):
        evaluate(losses, [0.0, 1, 0, 2], [[0.0, 0, 0]], mode=mode)


@pytest.mark.parametrize(
    ("make", "deviation", "bound"),
    [
        (nn.init.uniform(-2, 2), 2 / 3**0.5, 2),
        (nn.init.normal(0, 3), 3, None),
        (nn.init.truncated_normal(0, 3), 3 * 0.8796, 6),
        (nn.init.xavier_uniform(2), 2 * (2 / 1000) ** 0.5, 2 * (6 / 1000) ** 0.5),
        (nn.init.xavier_normal(), (2 / 1000) ** 0.5, None),
        (nn.init.kaiming_uniform(), (2 / 200) ** 0.5, (6 / 200) ** 0.5),
        (nn.init.kaiming_normal(1, "fan_out"), (1 / 800) ** 0.5, None),
        (lambda _: nn.Conv1d(50, 200, 4).weight.get_value(), (1 / 600) ** 0.5, (1 / 200) ** 0.5),
    ],
)
def test_initializers_have_their_spread(make, deviation, bound):
    ct.random.seed(1)
    values, others = make((200, 50, 4)), make((200, 50, 4))
    assert values.dtype == "float32" and not np.array_equal(values, others)
    assert abs(values.mean()) < 0.02 * deviation and abs(values.std() / deviation - 1) < 0.015
    assert abs(values).max() > 3.5 * deviation if bound is None else abs(values).max() <= bound
    ct.random.seed(1)
    assert np.array_equal(make((200, 50, 4)), values)


def test_orthogonal_and_given_initializers():
    wide, tall = nn.init.orthogonal(2)((3, 2, 4)).reshape(3, 8), nn.init.orthogonal()((9, 4))
    assert_close(wide @ wide.T, 4 * np.eye(3, dtype="float32"), atol=1e-5)
    assert_close(tall.T @ tall, np.eye(4, dtype="float32"), atol=1e-5)
    layer = nn.Linear(2, 2, weight_init=lambda shape: np.eye(*shape), bias_init=nn.init.constant(3))
    assert evaluate(layer, np.array([1, 2], "uint8")).tolist() == [4, 5]


X = ct.tensor("x", (2, 3, 4), "float32")
WRONG = {
    r'holds float32, but the input is float64: .*astype\("float32"\).*cast\("float64"\)': lambda: (
        nn.Linear(4, 2)(X.astype("float64"))
    ),
    "LSTM: .*the input is float16": lambda: nn.LSTM(4, 2)(X.astype("float16")),
    "BatchNorm: .*the input is float64": lambda: nn.BatchNorm(3)(X.astype("float64")),
    r"Linear: axis 2 of the input float32\[2, 3, 4\] must have the layer's size 5": lambda: (
        nn.Linear(5, 2)(X)
    ),
    "in_features must be at least 1, not 0": lambda: nn.Linear(0, 2),
    "weights must be floats, not int32": lambda: nn.Linear(2, 2, dtype="int32"),
    r"initialiser of 'weight' must give shape \[2, 3\]": lambda: nn.Linear(
        3, 2, weight_init=lambda _: [1]
    ),
    "Conv2d: the input needs axes for the batch": lambda: nn.Conv2d(3, 2, 1)(X),
    "2 groups must divide both 3 and 4": lambda: nn.Conv1d(3, 4, 1, groups=2),
    "padding_mode must be": lambda: nn.Conv1d(3, 4, 1, padding_mode="edge"),
    "only a transposed convolution": lambda: nn.Conv1d(3, 4, 1, 2, output_padding=1),
    "p must be from 0 to 1, not nan": lambda: nn.Dropout(np.nan),
    "indices must have an integer type": lambda: nn.Embedding(3, 2)(X),
    "padding_idx 3 is out of range": lambda: nn.Embedding(3, 2, 3),
    "2 groups do not divide 3 channels": lambda: nn.GroupNorm(2, 3),
    "two values per channel": lambda: nn.BatchNorm(3)(X[:1, :, 0], training=True),
    r"the hidden state must have shape \[1, 3, 2\]": lambda: nn.GRU(4, 2)(X, X),
    "the state must be a pair": lambda: nn.LSTM(4, 2)(X, X),
    "only LSTM takes proj_size": lambda: nn.GRU(4, 2, proj_size=1),
    "3 heads do not divide 4 features": lambda: nn.MultiheadAttention(4, 3),
    r"key_padding_mask must have shape \[3, 2\]": lambda: nn.MultiheadAttention(4, 2)(
        X, key_padding_mask=X[..., 0]
    ),
    "a mask must hold bools or floats": lambda: nn.MultiheadAttention(4, 2)(
        X, attn_mask=np.eye(2, dtype=int)
    ),
    r"the target float32\[2, 3, 1\] does not fit": lambda: nn.mse_loss(X, X[..., :1]),
    "reduction must be": lambda: nn.l1_loss(X, X, reduction="average"),
    "Linear has no parameter 'kernel'": lambda: nn.weight_norm(nn.Linear(2, 2), "kernel"),
    "needs axes for outputs and inputs": lambda: nn.init.xavier_normal()((3,)),
}


@pytest.mark.parametrize("message", WRONG)
def test_wrong_calls_name_the_line_and_the_cause(message):
    with pytest.raises(ct.Error, match=rf"test_layers\.py:\d+: .*{message}"):
        WRONG[message]()
