"""SmolVLA's fast paths, on a backbone of toy size."""

import json
import os
import shutil
import sys

import av
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.fx.experimental.proxy_tensor import make_fx

from benchmarks.live import add_policy
from robotd.bench import untrained
from robotd.fast import check, choice, cpu, shelf
from robotd.fast.sampler import Sampler
from robotd.vision.pictures import Taken, encode
from tests.conftest import robotd
from tests.test_inference import PICTURES, ask, load


@pytest.fixture(autouse=True)
def _the_clock_decides_nothing(monkeypatch):
    monkeypatch.setattr(check.Probe, "seconds", lambda _, it: 1 if isinstance(it, Sampler) else 2)


@pytest.fixture
def empty_shelf(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "robotd/compiled"


def engine_of(folder, **fields):
    engines, answer = load(folder, **fields)
    assert answer.problem is None
    return engines._engines["p"]


def errors_of(engine, sampler, view=PICTURES):
    model, probes = engine.policy.model, [engine.probe(view, seed) for seed in (40, 41)]
    outcomes = [probe.outcome(model, sampler) for probe in probes]
    with check.in_float32(model):
        return check.errors(outcomes, [probe.outcome(model) for probe in probes])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pad_language_to": "max_length", "empty_cameras": 1, "add_image_special_tokens": True},
        {"attention_mode": "self_attn", "prefix_length": 40, "num_steps": 3, "chunk_size": 60},
        {"num_expert_layers": 1, "self_attn_every_n_layers": -1},
    ],
)
def test_the_stages_are_static_graphs_that_give_stocks_actions(smolvla, tmp_path, options):
    """Traced on some inputs and replayed on others, as a CUDA graph is."""
    toy = {"vlm_model_name": json.loads((smolvla / "config.json").read_text())["vlm_model_name"]}
    toy |= {"num_vlm_layers": 2, "resize_imgs_with_padding": (64, 64)}
    engine = engine_of(untrained.write("smolvla", tmp_path, **toy, **options))
    model = engine.policy.requires_grad_(False).float().model
    other = dict(zip(PICTURES, reversed(PICTURES.values()), strict=True))
    modules, calls = choice.plain_stages(model, [engine.probe(other, 0)])
    graphs = {name: make_fx(module)(*calls[name][0]) for name, module in modules.items()}
    used = {str(node.target) for graph in graphs.values() for node in graph.graph.nodes}
    assert not [
        op for op in used if any(w in op for w in ("lift_fresh", "scalar_dense", "nonzero"))
    ]
    assert max(errors_of(engine, Sampler(model, graphs)).values()) < 1e-3


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_cuda_graphs_give_stocks_actions(smolvla):
    engine = engine_of(smolvla, engine="auto", device="cuda")
    assert engine.info.engine.name == "cuda-graphs", engine.info.engine.note
    assert not check.objection(errors_of(engine, engine.policy.model.sample_actions))


def test_by_default_it_is_compiled_once_and_gives_stocks_actions(smolvla, monkeypatch):
    engines, answer = load(smolvla, engine="auto", device="cpu")
    assert answer.loaded["p"].engine.name.startswith("openvino"), answer.loaded["p"].engine.note
    stock = load(smolvla, device="cpu")[0]
    for turn in ({}, {"played": 20, "delay": 8}):
        torch.manual_seed(0)
        fast = ask(engines, **turn)
        torch.manual_seed(0)
        assert np.abs((fast - ask(stock, **turn)) / untrained.SPREAD).max() < 0.02
    monkeypatch.setattr(cpu, "convert", None)
    assert engine_of(smolvla, engine="auto", device="cpu").info.engine == answer.loaded["p"].engine
    assert sys.modules["openvino_telemetry"] is None


def test_it_stays_within_bounds_on_real_frames(smolvla, real):
    engine = engine_of(smolvla, engine="auto", device="cpu")
    for path in sorted(real.rglob("*.mp4"))[::3]:
        with av.open(path) as video:
            picture = Taken(0, encode(next(video.decode(video=0)).to_ndarray(format="bgr24")))
        view = dict.fromkeys(PICTURES, picture)
        assert not check.objection(errors_of(engine, engine.policy.model.sample_actions, view))


def test_a_damaged_vision_tower_is_caught_and_stock_is_used(smolvla, empty_shelf, monkeypatch):
    def damaged(module, calls, recipe, file, convert=cpu.convert):
        with monkeypatch.context() as patch:
            if file.name.startswith("see"):
                weight = module.encoder.layers[0].self_attn.out_proj.weight
                patch.setattr(weight, "data", weight.data.flip(0))
            convert(module, calls, recipe, file)

    monkeypatch.setattr(cpu, "convert", damaged)
    engines, answer = load(smolvla, engine="auto", device="cpu")
    assert (engine := answer.loaded["p"].engine).name == "lerobot"
    assert "openvino had image features off by" in engine.note
    assert ask(engines) == pytest.approx(ask(load(smolvla, device="cpu")[0]), abs=0.1)
    assert not list(empty_shelf.glob("*/*.bin"))


def test_a_slower_or_failing_fast_path_gives_way_to_stock(smolvla, empty_shelf, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(cpu, "convert", lambda *_: 1 / 0)
        told = engine_of(smolvla, engine="auto", device="cpu").info.engine.told()
    assert told.startswith("Engine: lerobot. The fast path failed: ZeroDivisionError")
    monkeypatch.setattr(check.Probe, "seconds", lambda _, it: 3 if isinstance(it, Sampler) else 2)
    engine = engine_of(smolvla, engine="auto", device="cpu").info.engine
    assert (engine.name, "slower here" in engine.note) == ("lerobot", True)


def test_another_scene_is_checked_afresh_without_compiling_again(smolvla, monkeypatch):
    def errors_at(seed):
        pixels = np.random.default_rng(seed).integers(0, 255, (6, 8, 3), np.uint8)
        jpegs = dict.fromkeys(PICTURES, encode(pixels.repeat(8, 0).repeat(8, 1)))
        return engine_of(smolvla, engine="auto", device="cpu", jpegs=jpegs).info.engine.errors

    first = errors_at(1)
    monkeypatch.setattr(cpu, "convert", None)
    assert errors_at(1) == first != errors_at(2) != {}


def test_a_checkpoint_in_half_precision_loads_and_may_then_be_overwritten(smolvla, tmp_path):
    weights = shutil.copytree(smolvla, tmp_path / "copy") / "model.safetensors"
    halves = {name: each.bfloat16() for name, each in load_file(smolvla / weights.name).items()}
    save_file(halves, weights)
    engines, answer = load(weights.parent, engine="auto", device="cpu")
    assert answer.loaded["p"].engine.name.startswith("openvino"), answer.loaded["p"].engine.note
    before = ask(engines, handover=1), ask(engines, handover=2)
    weights.write_bytes(b"")
    assert ask(engines, handover=1) == pytest.approx(before[0])


def test_a_damaged_cache_is_made_again(smolvla, empty_shelf):
    before = ask(load(smolvla, engine="auto", device="cpu")[0])
    file = next(empty_shelf.glob("*/see-*.bin"))
    file.write_bytes(bytes(file.stat().st_size))
    assert ask(load(smolvla, engine="auto", device="cpu")[0]) == pytest.approx(before)


def test_the_cache_goes_by_content_and_keeps_the_last_used(smolvla, empty_shelf, tmp_path):
    copy = shutil.copy(weights := smolvla / "model.safetensors", tmp_path / "copy")
    assert shelf.key_of(copy) == shelf.key_of(weights)
    with copy.open("r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"\x07")
    assert shelf.key_of(copy) != shelf.key_of(weights)
    for age, key in enumerate([*range(shelf.KEPT), 0, "new"]):
        with shelf.place_for(str(key)) as folder:
            os.utime(folder, (age, age))
    assert [(empty_shelf / key).exists() for key in ("0", "1", "2")] == [True, False, True]


def test_the_benchmark_needs_no_arm_and_prints_only_its_result(smolvla, tmp_path):
    add_policy(tmp_path, "p", smolvla)
    found = json.loads(robotd(tmp_path, "bench", "inference", "p", "--rounds=2", "--json"))
    assert min(found["stock_s"], found["robotd_s"]) > 0
    assert found["max_error"] < 0.02
