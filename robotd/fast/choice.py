"""Finds the fastest way to run a checkpoint that passes the check, and installs it."""

import copy
import ctypes
import gc
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from lerobot.policies.smolvla.modeling_smolvla import SmolVLAPolicy
from safetensors.torch import load_file

from robotd.fast import gpu, shelf
from robotd.fast.check import Outcome, Probe, errors, in_float32, objection, race
from robotd.fast.sampler import Sampler, Stages
from robotd.protocol.frames import STOCK, Engine

VERDICT = "verdict.pt"


@dataclass(frozen=True)
class Probes:
    typical: list[Probe]  # to set the int8 layers by
    live: list[Probe]  # from the cameras, to check on


def mapped(weights: Path, config: Any) -> Any:
    """The policy, with its weights read from the file only where they are used."""
    bare = copy.copy(config)
    bare.load_vlm_weights = bare.compile_model = False  # the checkpoint holds the backbone
    with torch.device("meta"):
        policy = SmolVLAPolicy(bare)
    policy.load_state_dict(load_file(weights), assign=True)
    for part in policy.model.children():
        if part is not policy.model.vlm_with_expert:
            part.float()  # as LeRobot has them, however they were saved
    policy.model.global_image_start_token = torch.tensor(
        [policy.model.fake_image_token, policy.model.global_image_token]
    )
    policy.model.image_end_token = policy.model.global_image_start_token[:1]
    return policy.eval()


def speed_up(policy: Any, weights: Path, probes: Probes) -> Engine:
    model, stages = policy.requires_grad_(False).model, None
    engine = Engine(note=f"There is no fast path for {policy.config.device}.")
    try:
        if policy.config.device == "cuda":
            engine, stages = _choose(model, probes.live, _on_gpu(model, probes))[:2]
        elif policy.config.device == "cpu":
            engine, stages = _shelved(model, weights, probes)
    except Exception as error:  # whatever a compiler or a driver throws, stock still runs
        engine = Engine(note=f"The fast path failed: {type(error).__name__}: {error!s:.300}")
    if stages:
        model.sample_actions = Sampler(model, stages)
    if policy.config.device == "cpu":  # what is still read must not depend on the file
        words = model.vlm_with_expert.get_vlm_model().text_model.get_input_embeddings()
        for part in (words, model.state_proj) if stages else [model]:
            for each in part.parameters():
                each.data = each.data.clone()
    return engine


def _choose(
    model: Any, live: list[Probe], candidates: Iterator[tuple[str, Stages]]
) -> tuple[Engine, Stages | None, Outcome]:
    with in_float32(model):
        references = [probe.outcome(model) for probe in live]
    rejected = []
    for name, stages in candidates:
        sampler = Sampler(model, stages)
        found = errors([probe.outcome(model, sampler) for probe in live], references)
        if reason := objection(found):
            rejected.append(f"{name} had {reason}.")
            continue
        stock_s, fast_s = map(min, race(model, sampler, live))
        if fast_s < stock_s:
            speedup, note = round(stock_s / fast_s, 2), " ".join(rejected)
            return (
                Engine(name=name, speedup=speedup, errors=found, note=note),
                stages,
                references[0],
            )
        rejected.append(f"{name} was slower here: {fast_s:.2f} s against {stock_s:.2f} s.")
        break
    return Engine(note=" ".join(rejected)), None, references[0]


def _on_gpu(model: Any, probes: Probes) -> Iterator[tuple[str, Stages]]:
    modules, calls = plain_stages(model, probes.typical[:1])
    yield "cuda-graphs", {name: gpu.captured(modules[name], calls[name][0]) for name in modules}


def _on_cpu(model: Any, probes: Probes, folder: Path) -> Iterator[tuple[str, Stages]]:
    from robotd.fast import cpu

    modules: dict[str, Any] = {}
    for recipe in cpu.RECIPES:
        for name in cpu.NAMES:
            if not (file := cpu.file_of(folder, recipe, name)).exists():
                with in_float32(model):
                    if not modules:
                        modules, calls = plain_stages(model, probes.typical)
                    cpu.convert(modules[name], calls[name], recipe, file)
                _give_memory_back()
        yield recipe, cpu.stages(folder, recipe)


def plain_stages(model: Any, probes: list[Probe]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """The stages as torch modules, and what each is called with."""
    calls: dict[str, list[Any]] = defaultdict(list)
    sampler = Sampler(model, note=lambda name, inputs: calls[name].append(inputs))
    for probe in probes:
        probe.run(sampler)
    return sampler.stages, calls


def _shelved(model: Any, weights: Path, probes: Probes) -> tuple[Engine, Stages | None]:
    """Stock in float32 takes seconds, so its outcome is kept, to check against at later loads."""
    from robotd.fast import cpu

    images, present, _, real_words, *_ = probes.live[0].inputs
    shapes = [image.shape for image in images], list(map(bool, present)), int(real_words.sum())
    libraries = [version(name) for name in ("lerobot", "transformers", "torch")]
    settings = (weights.parent / "config.json").read_bytes()
    key = shelf.key_of(weights, settings, shapes, libraries, cpu.processor())
    with shelf.place_for(key) as folder:
        try:
            kept = torch.load(folder / VERDICT)
            engine, probe = Engine(**kept["engine"]), Probe(*kept["probe"])
            familiar = probe.resembles(probes.live[0])
            stages = None if engine.name == STOCK else cpu.stages(folder, engine.name)
            if stages:
                found = errors([probe.outcome(model, Sampler(model, stages))], [kept["reference"]])
                if reason := objection(found):
                    raise ValueError(reason)
            if familiar:
                return engine, stages
            del stages
        except Exception:  # absent or damaged, so it is made again
            print("SmolVLA is compiled for this processor, once.", file=sys.stderr)
            _clear(folder)
        (folder / VERDICT).unlink(missing_ok=True)  # if this is cut short, nothing is trusted
        engine, stages, reference = _choose(model, probes.live, _on_cpu(model, probes, folder))
        _clear(folder, [cpu.file_of(folder, engine.name, name).stem for name in stages or ()])
        shown = probes.live[0].inputs, probes.live[0].guidance
        kept = {"engine": engine.model_dump(), "probe": shown, "reference": reference}
        torch.save(kept, folder / VERDICT)
        _give_memory_back()
        return engine, stages


def _give_memory_back() -> None:
    gc.collect()
    with suppress(AttributeError):  # only glibc keeps what was freed, and has this
        ctypes.CDLL(None).malloc_trim(0)


def _clear(folder: Path, but: list[str] | None = None) -> None:
    for file in folder.iterdir():
        if file.stem not in (but or ()):
            file.unlink()
