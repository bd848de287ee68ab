"""Two published models as ONNX files, from weights on Hugging Face."""

import shutil
import warnings
from collections import OrderedDict
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parents[3] / ".cache/models"


def download(repository: str, file: str) -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download(repository, file))


def write_minilm(path: Path) -> None:
    shutil.copy(download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def resnet18() -> Any:
    """With the names that timm's weights have. timm itself would bring in torchvision."""
    from torch import nn

    def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
        return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)

    class Block(nn.Module):
        def __init__(self, inputs: int, outputs: int) -> None:
            super().__init__()
            stride = outputs // inputs
            self.conv1, self.bn1 = convolution(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
            self.conv2, self.bn2 = convolution(outputs, outputs, 3), nn.BatchNorm2d(outputs)
            self.downsample = nn.Sequential()
            if stride > 1:
                self.downsample.append(convolution(inputs, outputs, 1, stride))
                self.downsample.append(nn.BatchNorm2d(outputs))

        def forward(self, x: Any) -> Any:
            hidden = self.bn1(self.conv1(x)).relu()
            return (self.bn2(self.conv2(hidden)) + self.downsample(x)).relu()

    layers = OrderedDict(conv1=convolution(3, 64, 7, 2), bn1=nn.BatchNorm2d(64), relu=nn.ReLU())
    layers["max_pool"] = nn.MaxPool2d(3, 2, padding=1)
    for stage, (inputs, width) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        layers[f"layer{stage}"] = nn.Sequential(Block(inputs, width), Block(width, width))
    layers.update(mean=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), fc=nn.Linear(512, 1000))
    return nn.Sequential(layers)


def write_resnet18(path: Path) -> None:
    import torch
    from safetensors.torch import load_file

    model = resnet18().eval()
    model.load_state_dict(load_file(download("timm/resnet18.a1_in1k", "model.safetensors")))
    # The newer exporter needs further packages.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            model,
            (torch.zeros(1, 3, 224, 224),),
            str(path),
            dynamo=False,
            input_names=["image"],
            dynamic_axes={"image": {0: "batch"}},
            opset_version=17,
        )


def published_models() -> list[Path]:
    """Writes those that are not there yet."""
    writers = {FOLDER / "MiniLM.onnx": write_minilm, FOLDER / "ResNet-18.onnx": write_resnet18}
    FOLDER.mkdir(parents=True, exist_ok=True)
    for path, write in writers.items():
        if not path.exists():
            write(draft := path.with_suffix(".draft"))
            draft.rename(path)
    return list(writers)
