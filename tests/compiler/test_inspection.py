"""explain(), profile() and drawings."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import croton as ct


def training_step():
    x = ct.tensor("x", ("batch", 300), "float32")
    w = ct.shared(np.ones((300, 200), "float32"), name="w")
    scores = x @ w
    losses = ct.log(1 + ct.exp(scores))
    loss = ct.sum(losses)
    return ct.function([x], ct.grad(loss, x), updates={w: w - ct.grad(loss, w)})


def line(offset):
    return f"test_inspection.py:{training_step.__code__.co_firstlineno + offset}"


def test_explain_has_rewrites_kernels_buffers_and_workspace():
    f = training_step()
    rewrites, kernels, buffers, workspace = re.fullmatch(
        r"rewrites:\n(.*)kernels:\n(.*)buffers:\n(.*)workspace: (.*)\n", f.explain(), re.DOTALL
    ).groups()
    assert f"softplus at {line(4)}" in rewrites  # It fired in grad, on a cost that is now gone.
    assert f"contract to float32[batch, 200]: x, w -> t0\n      matmul at {line(3)}; " in kernels
    assert f"gradient of log at {line(4)}" in kernels and "-> out0" in kernels
    assert "t0 float32[200 * batch]" in buffers
    assert workspace == f"{f.report.workspace_bytes(batch=256)} bytes for batch = 256"


def test_explain_names_operations_that_are_never_stored():
    x = ct.tensor("x", (1000,))
    text = ct.function([x], ct.sum(ct.sin(x) * ct.cos(x))).explain()
    assert re.fullmatch(
        r"rewrites: none\nkernels:\n  kernel over \[1000\]: x -> out0\n"
        r"      sin, cos, multiply, sum at test_inspection.py:\d+\n"
        r"buffers: none\nworkspace: 0 bytes\n",
        text,
    )


def test_a_profile_counts_each_kernels_work_and_changes_nothing(rng):
    w = ct.shared(rng.normal(size=(40, 40)))
    xs = ct.tensor("xs", shape=("steps", 30, 40))
    last = ct.scan(lambda h, x: (ct.tanh(h @ w + x), x), xs[0], xs)[0]
    before = w.get_value()
    profile = ct.function([xs], last, updates={w: w + 1}).profile(rng.normal(size=(6, 30, 40)))
    (product,) = (kernel for kernel in profile.kernels if kernel.name.startswith("contract"))
    # Each result also takes an addition and a tanh, as the product's epilogue.
    assert (product.runs, product.flops) == (6, 6 * 30 * 40 * (2 * 40 + 2))
    assert "matmul, add, tanh at test_inspection.py:" in product.lines
    assert product.lines in profile.text()
    assert len(json.loads(profile.trace())["traceEvents"]) == sum(k.runs for k in profile.kernels)
    np.testing.assert_array_equal(w.get_value(), before)


def picture(drawing):
    """The lines of text in each box, and the number of arrows, as Graphviz drew them."""
    groups = ElementTree.fromstring(drawing.svg()).findall(".//{*}g")
    boxes = [[t.text for t in g.findall("{*}text")] for g in groups if g.get("class") == "node"]
    return boxes, sum(g.get("class") == "edge" for g in groups)


def test_a_graph_before_and_after_the_passes():
    x = ct.vector("x")
    y = ct.log(1 + x)
    boxes, arrows = picture(ct.draw(y))
    assert sorted(box[0] for box in boxes) == ["1", "add", "log", "out0", "x"] and arrows == 4
    assert ["x", f"float64[{x.shape[0]}]"] in boxes
    for subject in (y, [y], ct.function([x], y)):
        boxes, arrows = picture(ct.draw(subject, optimized=True))
        assert [box[:2] for box in boxes] == [
            ["x"],
            ["kernel over [x_dim0]", "log1p"],
            ["out0"],
        ]
        assert arrows == 2


@pytest.mark.parametrize("optimized", [False, True])
def test_bodies_are_groups_and_every_box_leads_somewhere(optimized):
    xs, total = ct.tensor("xs", ("steps", 100)), ct.shared(np.zeros(100), name="total")

    def step(c, x):
        halved = ct.while_loop(lambda v: ct.max(v) > 1, lambda v: v / 2, c + x)
        return ct.cond(x[0] > 0, lambda: ct.exp(halved), lambda: -halved), None

    f = ct.function([xs], updates={total: ct.scan(step, total, xs)[0]})
    drawing = ct.draw(f, optimized=optimized)
    lines = drawing.text().splitlines()
    titles = [line for line in lines if line.endswith(":")]
    assert titles == ["each step:", "  test:", "  each step:", "  if true:", "  if false:"]
    assert len(picture(drawing)[0]) == len(lines) - len(titles)
    sources = set(re.findall(r"n(\d+) ->", drawing.dot()))
    assert len(sources) == len(lines) - len(titles) - 1


def test_names_stay_text():
    name = '"]; <b>&amp;\\N é\n'
    x = ct.tensor(name, (name,))
    f = ct.function([x], ct.exp(x))
    for optimized in (False, True):
        assert picture(ct.draw(f, optimized=optimized))[0][0][0] == name.replace("\n", "\\x0a")
    assert f.explain().count("\n") == 6
    assert "é" in json.loads(f.profile([1.0]).trace())["traceEvents"][0]["name"]


def test_saving_by_suffix(tmp_path):
    drawing = ct.draw(training_step())
    for suffix, text in [("dot", drawing.dot()), ("svg", drawing.svg()), ("txt", str(drawing))]:
        drawing.save(tmp_path / f"graph.{suffix}")
        assert (tmp_path / f"graph.{suffix}").read_text() == text
    with pytest.raises(ct.Error, match=r"must end in \.dot"):
        drawing.save(tmp_path / "graph.png")


def test_notebooks_get_a_picture_or_else_text(monkeypatch):
    x = long = ct.vector("x")
    for _ in range(300):
        long = ct.exp(long)
    subjects = [x + 1, ct.function([x], x + 1), ct.draw(x + 1)]
    assert all("<svg" in subject._repr_svg_() for subject in subjects)
    assert long._repr_svg_() is None
    monkeypatch.setenv("PATH", "/nowhere")
    assert [subject._repr_svg_() for subject in subjects] == [None] * 3
    with pytest.raises(ct.Error, match="apt install graphviz"):
        subjects[2].svg()


def test_every_profiled_call_starts_from_the_present_state():
    rows, row = ct.shared(np.ones((1, 4))), ct.shared(0)
    assert ct.function([], ct.sum(rows[row]), updates={row: row + 1}).profile().seconds > 0


def test_a_profile_under_a_memory_limit_is_of_the_plan_that_runs():
    x = y = ct.vector("x")
    for _ in range(8):
        y = ct.sin(ct.cumsum(y))
    plain, limited = (
        ct.function([x], ct.grad(ct.sum(y), x), memory_limit=m) for m in (None, 10**9)
    )
    names = [[k.name for k in f.profile(np.ones(50)).kernels] for f in (plain, limited)]
    assert names[0] == names[1] and "kernel over [x_dim0]" in names[0]
    assert limited.explain().startswith("This plan runs only for sizes at which")


def test_a_size_is_drawn_without_its_tensor():
    assert "kernel over [n]" in ct.draw(ct.zeros(("n",)) + 1, optimized=True).text()
