"""What is pickled or deep-copied together goes on sharing its shared values."""

import copy
import io
import pickle
import pkgutil
import threading

import numpy as np
import pytest

import croton as ct


def pickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture(params=[pickled, copy.deepcopy])
def duplicate(request):
    return request.param


def function(outputs, updates=None):
    return ct.function([], outputs, updates, mode="interpret")


def test_functions_share_what_they_shared_and_no_more(duplicate):
    w, twin = ct.shared(0.0, "w"), ct.shared(0.0, "w")
    original = {"step": function([], {w: w + 1}), "read": [function([w, twin])]}
    new, other = duplicate(original), duplicate(original)
    new["step"]()
    assert [each["read"][0]() for each in (new, other, original)] == [[1, 0], [0, 0], [0, 0]]


@pytest.mark.parametrize("order", [1, -1])
def test_a_shared_value_beside_a_function_is_the_functions_own(duplicate, order):
    w = ct.shared(np.float32([1, 2]), "w")
    value, read = duplicate([w, function(w * 2)][::order])[::order]
    assert read.shared[0] is value and value is not w and value.name == "w"
    value.set_value(np.float32([5, 6]))
    assert (read().tolist(), w.get_value().tolist()) == ([10, 12], [1, 2])


@pytest.mark.parametrize("dtype", ["bool", "uint64", "float16", "bfloat16"])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 1)])
def test_a_shared_value_keeps_its_type_and_shape(duplicate, dtype, shape):
    w = ct.shared(np.ones(shape, bool), dtype=dtype)
    for new in [duplicate(w), duplicate(function(w)).shared[0]]:
        assert (new.dtype, new.shape) == (dtype, shape) and np.all(np.asarray(new.get_value()) == 1)


def test_functions_share_a_random_stream(duplicate):
    noise = ct.random.Stream(7).normal((2,))
    original = [function(noise), function(noise)]
    draws = [[f().tolist() for f in pair * 2] for pair in (duplicate(original), original)]
    assert draws[0] == draws[1] and draws[0][0] != draws[0][1]


def test_shared_weights_are_written_once():
    w = ct.shared(np.zeros(100_000))
    assert len(pickle.dumps([function(w + 1), function(w + 2), w])) < 1.01 * 800_000


def test_a_living_pickler_does_not_hold_back_old_elements():
    w = ct.shared(1.0)
    read, first = function(w * 1), pickle.Pickler(io.BytesIO())
    first.dump([read, function(w * 2)])
    w.set_value(2.0)
    assert (pickled(read)(), pickled(w).get_value()) == (2, 2)


def test_a_copy_compiles_to_the_same_code(duplicate):
    x = ct.tensor("x", ("batch", 3), "float32")
    f = ct.function([x], ct.nn.Linear(3, 2)(x)).compile()
    assert duplicate(f).report.cache_hit


def saved_and_loaded(f):
    file = io.BytesIO()
    f.save(file)
    return ct.load(io.BytesIO(file.getvalue()))


@pytest.mark.threads
@pytest.mark.parametrize("duplicate", [pickled, copy.deepcopy, saved_and_loaded])
def test_a_function_has_the_values_of_one_moment(duplicate):
    values = [ct.shared(np.zeros(1000)) for _ in range(8)]
    step = ct.function([], [], {value: value + 1 for value in values}).compile()
    done = threading.Event()

    def train():
        while not done.is_set():
            step()

    trainer = threading.Thread(target=train)
    trainer.start()
    try:
        for _ in range(30):
            assert np.ptp([value.get_value() for value in duplicate(step).shared]) == 0
    finally:
        done.set()
        trainer.join()


def test_deep_copies_of_tensors_use_the_copied_values():
    x, w = ct.scalar("x"), ct.shared(np.array([1.0, -1, 2]))
    positive = w[w > 0] * x
    parts = [positive, ct.sum(positive**2) + positive.shape[0], w, x * 2]
    new_positive, cost, new_w, plain = copy.deepcopy(parts)
    assert plain is parts[3]
    new_w.set_value([3.0, 4, 5])
    f = ct.function([x], [cost, ct.grad(cost, new_positive), parts[1]], mode="interpret")
    assert [result.tolist() for result in f(1.0)] == [53, [6, 8, 10], 7]


def test_other_tensors_cannot_be_pickled():
    with pytest.raises(ct.DTypeError, match="only a shared value can be pickled"):
        pickle.dumps(ct.shared(1.0) + 1)


def test_a_pickle_whose_values_do_not_fit_is_refused():
    load, (saved, mode, options, _) = function(ct.shared(1.0) + 1).__reduce__()
    one, pair = ct.shared(1.0), ct.shared([1.0, 2.0])
    for values, fault in [([], "ill-formed"), ([pair], "type and shape"), ([one, one], "more")]:
        with pytest.raises(ct.FormatError, match=fault):
            load(saved, mode, options, values)


@pytest.mark.parametrize(
    "name",
    [
        "croton:Array", "croton:DType", "croton:GpuCounts", "croton:Profile", "croton.data:Table",
        "croton._cache:Info", "croton._cudnn:Definitions", "croton._dtypes:FloatInfo",
        "croton._dtypes:IntegerInfo", "croton._profile:Kernel", "croton._solvers:LossScale",
        "croton.nn._checkpoints:Safetensors", "croton.nn._module:LoadStateResult",
    ],
)  # fmt: skip
def test_classes_are_where_existing_pickles_look_for_them(name):
    assert isinstance(pkgutil.resolve_name(name), type)
