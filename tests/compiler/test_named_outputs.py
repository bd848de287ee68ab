"""The names of outputs reach calls, files, the command and emitted C."""

import copy
import io
import pickle

import numpy as np
import pytest
from command import croton
from emitted import build_and_run, run_statements

import croton as ct

X = np.array([1.0, -2, 3])


def summary(mode="interpret"):
    x = ct.vector("x")
    return ct.function([x], {"total": ct.sum(x), "doubled": 2 * x}, mode=mode)


def assert_summary(results):
    assert [(name, value.tolist()) for name, value in results.items()] == [
        ("total", 2),
        ("doubled", [2, -4, 6]),
    ]


def reloaded(f):
    file = io.BytesIO()
    f.save(file)
    return ct.load(io.BytesIO(file.getvalue()), mode="interpret")


def test_a_call_gives_a_dict(mode):
    f = summary(mode)
    assert_summary(f(X))
    assert_summary(f(x=X.tolist()))
    assert f.output_names == ["total", "doubled"]
    assert "-> {'total': Tensor(float64[]), 'doubled': " in repr(f)
    assert "doubled" in ct.draw(f).dot()


@pytest.mark.parametrize("again", [lambda f: f, reloaded, copy.deepcopy])
def test_one_name_or_none_still_gives_a_dict(again):
    x = ct.scalar("x")
    assert again(ct.function([x], {"x": x + 1}, mode="interpret"))(1.0) == {"x": 2}
    assert again(ct.function([x], {}, mode="interpret"))(1.0) == {}
    unnamed = again(ct.function([x], [x + 1], mode="interpret"))
    assert (unnamed(1.0), unnamed.output_names) == ([2], [])


def test_tensors_give_a_dict_of_tensors():
    y = ct.vector("y")
    assert_summary(ct.function([y], summary()(-y), mode="interpret")(-X))


def test_out_goes_by_name_or_by_position():
    f, total, doubled = summary(), np.empty(()), np.empty(3)
    for out in [{"doubled": doubled, "total": total}, [total, doubled]]:
        total[...] = doubled[...] = 0
        results = f(X, out=out)
        assert_summary(results)
        assert results["total"] is total and results["doubled"] is doubled
    with pytest.raises(ct.DTypeError, match="no array for the output 'doubled'"):
        f(X, out={"total": total})
    with pytest.raises(ct.DTypeError, match="the key 'mean', but no output has that name"):
        f(X, out={"total": total, "doubled": doubled, "mean": total})


def test_bad_names_are_refused():
    x = ct.scalar("x")
    with pytest.raises(ct.DTypeError, match="must be a str, not 0"):
        ct.function([x], {0: x})
    for name in ["", "a\0b"]:
        with pytest.raises(ct.Error, match="name of output 1 is empty or holds a NUL"):
            ct.function([x], {"good": x, name: x})


def test_files_and_pickles_keep_the_names():
    assert_summary(reloaded(summary())(X))
    assert_summary(pickle.loads(pickle.dumps(summary()))(X))


def test_the_command_uses_the_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    summary().save("f.croton")
    np.save("x.npy", X)
    run = ["run", "f.croton", "--mode", "interpret", "-i", "x.npy"]
    assert croton(*run).startswith("total: float64[] = 2")
    croton(*run, "-o", "all.npz", "-o", "doubled=by_name.npy", "-o", "out1=by_position.npy")
    assert_summary(dict(sorted(np.load("all.npz").items(), reverse=True)))
    assert np.load("by_name.npy").tolist() == np.load("by_position.npy").tolist() == [2, -4, 6]
    assert "outputs are 'total', 'doubled'" in croton(*run, "-o", "mean=m.npy", status=2)
    assert "  doubled: float64[" in croton("inspect", "f.croton")
    croton("convert", "f.croton", "g.croton")
    assert_summary(ct.load("g.croton", mode="interpret")(X))


def test_emitted_code_has_the_names(tmp_path):
    x = ct.tensor("x", ("n",))
    ct.function([x], {"positive": x[x > 0], "total": ct.sum(x)}).emit(tmp_path)
    signature = "double *positive, int64_t *positive_shape, double *total, int64_t n,"
    assert signature in (tmp_path / "model.h").read_text()
    run_statements(
        tmp_path,
        """
        const double x[] = {1, -2, 3};
        double positive[3], total;
        int64_t shape;
        void *workspace = malloc(model_workspace_bytes(3));
        assert(model_positive_capacity(3) == 3);
        assert(model(x, positive, &shape, &total, 3, workspace) == 0);
        assert(shape == 2 && positive[1] == 3 && total == 2);
        free(workspace);
        """,
    )


def test_any_name_stays_text_in_emitted_code(tmp_path):
    x = ct.tensor("x", (3,))
    names = ["x", "class", "workspace", "i", "out0", '*/ "\n#error name', "größe", "a b", "a-b"]
    f = ct.function([x], {name: x + number for number, name in enumerate(names)})
    f.emit(tmp_path, self_test=[X], casadi=True)
    build_and_run(tmp_path, "-DMODEL_SELF_TEST", "model.c")
    assert "output, float64 [3], named 'class'" in (tmp_path / "model.h").read_text()
    shown = run_statements(tmp_path, "for (int i = 0; i < 5; ++i) puts(model_casadi_name_out(i));")
    assert shown.split() == ["out_x", "out_class", "out_workspace", "i", "out0"]
