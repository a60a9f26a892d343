"""The stages compiled by OpenVINO."""

import sys
import warnings
from collections.abc import Collection
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from robotd.fast.int8 import in_int8
from robotd.fast.sampler import Stage, Stages

# OpenVINO reports its own import, unless it cannot import the package that does that.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

NAMES = "see", "read", "denoise"
# Which stages are in int8, fastest first.
RECIPES: dict[str, Collection[str]] = {
    "openvino-int8": NAMES,
    "openvino-int8-prefix": NAMES[:2],
    "openvino-int8-vision": NAMES[:1],
    "openvino": (),
}


def processor() -> str:
    """What a compiled stage is good for."""
    facts = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    known = [openvino.Core().get_property("CPU", fact) for fact in facts]
    return repr((openvino.__version__, known, sorted(torch.cpu.get_capabilities().items())))


def file_of(folder: Path, recipe: str, name: str) -> Path:
    return folder / f"{name}-{'int8' if name in RECIPES[recipe] else 'float'}.xml"


def convert(module: Any, calls: list[tuple[Tensor, ...]], file: Path) -> None:
    """`calls` are inputs like those to come."""
    rounding = in_int8(module, calls) if "int8" in file.name else nullcontext()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        with rounding:
            traced = torch.jit.trace(_Bare(module), calls[0], check_trace=False)
        shapes = [(list(each.shape), openvino.Type.f32) for each in calls[0]]
        model = openvino.convert_model(traced, input=shapes)
    openvino.save_model(model, file, compress_to_fp16=False)


def stages(folder: Path, recipe: str) -> Stages:
    return {name: _compiled(file_of(folder, recipe, name)) for name in NAMES}


def _compiled(file: Path) -> Stage:
    core = openvino.Core()
    # ARM's default is float16, which SmolVLA's activations overflow.
    halves = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    options = {
        "INFERENCE_PRECISION_HINT": "bf16" if halves else "f32",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_CPU_PINNING": False,  # a pinned thread waits while the tick has its core
    }
    request = core.compile_model(file, "CPU", options).create_infer_request()
    inputs = [torch.from_numpy(each.data) for each in request.input_tensors]
    given: list[Tensor | None] = [None] * len(inputs)

    def run(*tensors: Tensor) -> tuple[Tensor, ...]:
        for index, tensor in enumerate(tensors):
            if tensor is not given[index]:  # the prefix's cache is the same in every step
                inputs[index].numpy()[...], given[index] = tensor.float().numpy(), tensor
        return tuple(map(torch.from_numpy, request.infer(share_outputs=True).to_tuple()))

    return run


class _Bare(torch.nn.Module):  # type: ignore[misc]
    """Hides a module's weights, so that a trace holds only those that it uses."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self._run = lambda *inputs: module(*inputs)

    def forward(self, *inputs: Tensor) -> Any:
        return self._run(*inputs)
