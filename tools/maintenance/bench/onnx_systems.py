"""Each system turns an ONNX file and its inputs into a call. The peers' telemetry is off."""

import importlib
import os
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from numpy.typing import NDArray
from racing import Call

import croton as ct

Feed = dict[str, NDArray[Any]]


def croton(path: Path, arrays: Feed, precision: str = "float32") -> Call:
    function = ct.onnx.load(path)
    if precision == "bfloat16":
        outputs = ct.nn.autocast(function(*function.inputs), precision)
        function = ct.function(function.inputs, outputs)

    def call() -> Any:
        results = function(*arrays.values())
        return results if isinstance(results, list) else [results]

    return call


def load_onnx_runtime() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    importlib.import_module("onnxruntime").disable_telemetry_events()


def onnx_runtime(path: Path, arrays: Feed, threads: int, precision: str = "float32") -> Call:
    """It has no setting for bfloat16, so it always runs the file as it is."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # Errors only.
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, arrays)


def quantize(path: Path, target: Path, arrays: Feed, is_static: bool) -> None:
    """By ONNX Runtime: statically in QDQ form, calibrated on `arrays`, or dynamically."""
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic, quantize_static

    model = onnx.load(path)
    del model.graph.value_info[:]  # The quantiser trips over the exporter's own shapes.
    if is_static:
        samples = SimpleNamespace(get_next=partial(next, iter([arrays]), None))
        quantize_static(model, target, samples, per_channel=True, activation_type=QuantType.QUInt8)
    else:
        quantize_dynamic(model, target, weight_type=QuantType.QInt8)


def load_openvino() -> None:
    # Its converter reports each import. With None in their place, these modules cannot be imported.
    blocked: dict[str, Any] = dict.fromkeys(["openvino_telemetry", "openvino.tools.ovc"])
    sys.modules.update(blocked)
    importlib.import_module("openvino")


def openvino(path: Path, arrays: Feed, threads: int, precision: str = "float32") -> Call:
    from openvino import Core

    # By default it computes in bfloat16 where the processor has that.
    hint = "bf16" if precision == "bfloat16" else "f32"
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": hint}
    core = Core()
    request = core.compile_model(core.read_model(path), "CPU", settings).create_infer_request()
    return lambda: request.infer(arrays, share_inputs=True).to_tuple()


LOADERS = {"ONNX Runtime": load_onnx_runtime, "OpenVINO": load_openvino}
PEERS = {"ONNX Runtime": onnx_runtime, "OpenVINO": openvino}
