"""The stages as CUDA graphs: thousands of small kernels a chunk, launched without Python."""

from typing import Any

import torch
from torch import Tensor

from robotd.fast.sampler import Stage, filler


def captured(module: Any, example: tuple[Tensor, ...]) -> Stage:
    inputs, graph, aside = (
        [each.clone() for each in example],
        torch.cuda.CUDAGraph(),
        torch.cuda.Stream(),
    )
    fill = filler(inputs)
    with torch.no_grad():
        aside.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(aside):  # cuBLAS and cuDNN set themselves up in the first calls
            for _ in range(3):
                module(*inputs)
        torch.cuda.current_stream().wait_stream(aside)
        with torch.cuda.graph(graph):
            outputs = module(*inputs)

    def run(*tensors: Tensor) -> tuple[Tensor, ...]:
        fill(tensors)
        graph.replay()
        return tuple(each.detach() for each in outputs)  # new objects, as they hold new values

    run.constants = module  # type: ignore[attr-defined]  # the graph reads its masks and angles
    return run
