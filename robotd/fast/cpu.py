"""The stages compiled by OpenVINO."""

import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import repeat
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from robotd.fast.int8 import in_int8
from robotd.fast.sampler import Stage, Stages, filler

# OpenVINO reports its own import, unless it cannot import the package that does that.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

NAMES = "cut", "see", "read", "denoise"
# Fastest first: the vision tower's layers that are in int8. With attention's values rounded too,
# some pictures put the actions over their bound. In the other stages int8 gains little.
RECIPES = {
    "openvino-int8": ("q_proj", "k_proj", "out_proj", "fc1", "fc2"),
    "openvino-int8-mlp": ("fc1",),
    "openvino": (),
}


def processor() -> str:
    """What a compiled stage is good for."""
    facts = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    known = [openvino.Core().get_property("CPU", fact) for fact in facts]
    return repr((openvino.__version__, known, sorted(torch.cpu.get_capabilities().items())))


def file_of(folder: Path, recipe: str, name: str) -> Path:
    return folder / f"{name}-{recipe if name == 'see' else 'any'}.xml"


def convert(module: Any, calls: list[tuple[Tensor, ...]], recipe: str, file: Path) -> None:
    """`calls` are inputs like those to come."""
    linear = {name: it for name, it in module.named_modules() if isinstance(it, torch.nn.Linear)}
    tower = {name: it for name, it in linear.items() if name.startswith("encoder.")}
    rounded = [it for name, it in tower.items() if name.endswith(RECIPES[recipe])]
    with torch.no_grad(), warnings.catch_warnings(action="ignore"), ExitStack() as stack:
        if rounded:
            stack.enter_context(in_int8(rounded, lambda: [module(*inputs) for inputs in calls]))
        for layer in linear.values() if _has_bfloat16() else ():  # which rounds them so anyway
            if layer not in rounded:
                stack.enter_context(patch.object(layer, "forward", _from_halves(layer)))
        traced = torch.jit.trace(_Bare(module), calls[0], check_trace=False)
        shapes = [(list(each.shape), openvino.Type.f32) for each in calls[0]]
        model = openvino.convert_model(traced, input=shapes)
    openvino.save_model(model, file, compress_to_fp16=False)


def _has_bfloat16() -> bool:
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def _from_halves(layer: Any) -> Callable[[Tensor], Tensor]:
    halves = layer.weight.bfloat16()
    return lambda tokens: torch.nn.functional.linear(tokens, halves.float(), layer.bias)


def stages(folder: Path, recipe: str) -> Stages:
    files, threads = (file_of(folder, recipe, name) for name in NAMES), torch.get_num_threads()
    with ThreadPoolExecutor(threads) as pool:
        return dict(zip(NAMES, pool.map(_compiled, files, repeat(threads)), strict=True))


def _compiled(file: Path, threads: int) -> Stage:
    # Rounded pixels alone would make a quarter of bfloat16's error. ARM's default would overflow.
    halves = _has_bfloat16() and not file.name.startswith("cut")
    options = {
        "INFERENCE_PRECISION_HINT": "bf16" if halves else "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,  # a pinned thread waits while the tick has its core
    }
    request = openvino.Core().compile_model(file, "CPU", options).create_infer_request()
    fill = filler([torch.from_numpy(each.data) for each in request.input_tensors])

    def run(*tensors: Tensor) -> tuple[Tensor, ...]:
        fill(tensors)
        return tuple(map(torch.from_numpy, request.infer(share_outputs=True).to_tuple()))

    return run


class _Bare(torch.nn.Module):  # type: ignore[misc]
    """Hides a module's weights, so that a trace holds only those that it uses."""

    def __init__(self, module: Any) -> None:
        super().__init__()
        self._run: Stage = lambda *inputs: module(*inputs)

    def forward(self, *inputs: Tensor) -> Any:
        return self._run(*inputs)
