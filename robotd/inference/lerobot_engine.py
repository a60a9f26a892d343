"""A LeRobot checkpoint, run with its own processors."""

from importlib.metadata import version
from math import ceil
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.inference.prediction import chunk_inference_context, predict_chunk
from lerobot.policies.chunk import ChunkPolicySpec, ExecutionMode
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.policies.rtc.configuration_rtc import RTCConfig
from lerobot.policies.utils import populate_queues, prepare_observation_for_inference
from lerobot.processor import NormalizerProcessorStep, RelativeActionsProcessorStep
from lerobot.utils.constants import OBS_IMAGES
from lerobot.utils.device_utils import auto_select_torch_device, is_torch_device_available

from robotd.arm import Vector
from robotd.errors import RobotdError
from robotd.fast.check import Probe, emulates_bfloat16
from robotd.inference.checkpoint import WEIGHTS, Checkpoint, backbone
from robotd.inference.feeding import View, arrays, at_tick_rate, made_up, views_at_load, warm_up
from robotd.inference.messages import Load, Request
from robotd.protocol import JOINTS, TICK_HZ
from robotd.protocol.frames import STOCK, Engine, PolicyInfo
from robotd.protocol.lerobot import ROBOT_TYPE, STATE

QUEUED = "diffusion", "vqbet", "multi_task_dit"  # they read observations from queues of their own
GUIDED_STEPS = 10  # real-time chunking steers this many steps beyond those played meanwhile


class LeRobotEngine:
    def __init__(self, checkpoint: Checkpoint, load: Load) -> None:
        self._checkpoint, self._calibration, self._seed = checkpoint, load.calibration, load.seed
        self._device = choose_device(checkpoint.file.device)
        config = _configure(checkpoint, self._device)
        fast = config.type == "smolvla" and checkpoint.file.engine == "auto"
        if fast and self._device == "cpu":
            from robotd.fast.choice import mapped  # SmolVLA's imports take seconds

            self.policy = mapped(checkpoint.folder / WEIGHTS, config)
        else:
            config.compile_model = getattr(config, "compile_model", False) and not fast
            self.policy = _loaded(checkpoint.folder, config)
        self._config = config = self.policy.config
        self._pace = TICK_HZ / checkpoint.fps  # ticks for each of its steps
        queued = config.n_obs_steps > 1 or config.type in QUEUED
        self._spec = None if queued else self.policy.chunk_inference_spec()  # or refuses
        self._guided = self.policy.supports_rtc() and self._pace == 1
        if self._guided:
            config.rtc_config = RTCConfig()
            if hasattr(self.policy, "init_rtc_processor"):
                self.policy.init_rtc_processor()
        self._ago = [round(step * self._pace) for step in reversed(range(config.n_obs_steps))]
        self._before, self._after = make_pre_post_processors(
            config, checkpoint.folder, preprocessor_overrides=_overrides(checkpoint, self._device)
        )
        self._last: tuple[Request, Any] | None = None
        engine = self._speed_up(load) if fast else Engine()
        if engine.name == STOCK and emulates_bfloat16(self._device):
            self.policy.float()
        self.info = self._warm_up(load, engine)

    def predict(self, request: Request, views: list[View]) -> Vector:
        if not self._last or self._last[0].handover != request.handover:
            self._last = None
            torch.manual_seed(self._seed + request.run)
            for part in (self.policy, self._before, self._after):
                part.reset()
        guided = self._guided and self._last and request.delay > 0
        mode = ExecutionMode.RTC_GUIDED if guided else ExecutionMode.CHUNK
        with (
            chunk_inference_context(mode),
            torch.autocast(self._device, enabled=self._config.use_amp),
        ):
            batches = [self._batch(request.states[~ago], views[~ago]) for ago in self._ago]
            if self._spec:
                prediction = self._from_present(batches[0], self._spec, mode, request)
            else:
                prediction = self._from_history(batches)
        actions = at_tick_rate(prediction.float().cpu().numpy().astype(float), self._pace)
        return self._calibration.from_units(actions, self._checkpoint.file.units)

    def _from_present(
        self, batch: dict[str, Any], spec: ChunkPolicySpec, mode: ExecutionMode, request: Request
    ) -> Any:
        steps, continuation = spec.prediction_steps, {}
        if self._last and mode is ExecutionMode.RTC_GUIDED:
            last_request, last = self._last
            played = request.played - last_request.played
            horizon = min(request.delay + GUIDED_STEPS, steps - played)
            self._config.rtc_config.execution_horizon = horizon
            continuation = {
                "rtc_horizon": horizon,
                "inference_delay": min(request.delay, horizon) if horizon > 0 else 0,
                "model_continuation": last.model_actions[played:],
                "canonical_continuation": last.canonical_actions[played:],
                "relative_step": self._step(RelativeActionsProcessorStep),
                "normalizer_step": self._step(NormalizerProcessorStep),
            }
        prediction = predict_chunk(
            self.policy,
            self._after,
            batch,
            spec=ChunkPolicySpec(prediction_steps=steps, execution_steps=steps),
            mode=mode,
            canonical_action_dim=len(JOINTS),
            model_action_dim=None,
            device=self._device,
            **continuation,
        )
        self._last = request, prediction
        return prediction.canonical_actions

    def _from_history(self, batches: list[dict[str, Any]]) -> Any:
        self.policy.reset()
        for batch in batches:
            batch.pop("action", None)
            if images := self._config.image_features:
                batch[OBS_IMAGES] = torch.stack([batch[key] for key in images], dim=-4)
            populate_queues(self.policy._queues, batch)
        return self._after(self.policy.predict_action_chunk(batches[-1]))[0]

    def _batch(self, state: list[float], view: View) -> Any:
        file = self._checkpoint.file
        joints = self._calibration.to_units(np.array(state), file.units)
        observation = {STATE: joints.astype(np.float32), **arrays(view, self._checkpoint.cameras)}
        device = torch.device(self._device)
        return self._before(
            prepare_observation_for_inference(observation, device, file.task, ROBOT_TYPE)
        )

    def _step(self, kind: type) -> Any:
        steps = (step for step in self._before.steps if isinstance(step, kind))
        return next((step for step in steps if getattr(step, "enabled", True)), None)

    def probe(self, view: View, seed: int) -> Probe:
        """SmolVLA's inputs for a view, with the joints somewhere within its training data."""
        batch = self._batch([0.0] * len(JOINTS), view)
        state = torch.randn(batch[STATE].shape, generator=torch.Generator().manual_seed(seed))
        return Probe.of(self.policy, batch | {STATE: state.to(self._device)}, seed)

    def _speed_up(self, load: Load) -> Engine:
        from robotd.fast.choice import Probes, speed_up

        typical = [self.probe(made_up(load, seed), seed) for seed in (2, 3)]
        live = [self.probe(view, seed) for seed, view in enumerate(views_at_load(load, 2))]
        return speed_up(self.policy, self._checkpoint.folder / WEIGHTS, Probes(typical, live))

    def _warm_up(self, load: Load, engine: Engine) -> PolicyInfo:
        history = self._ago[0] + 1
        calls = 3 if self._device != "cpu" else 1 if engine.speedup else 2  # the check was one
        steps, latency_s = warm_up(self.predict, load, history, calls)
        played = getattr(self._config, "n_action_steps", None)
        return PolicyInfo(
            kind=self._config.type,
            device=self._device,
            history=history,
            chunk_steps=steps,
            execute_steps=min(steps, ceil(played * self._pace)) if played else steps,
            latency_s=latency_s,
            engine=engine,
            training=self._checkpoint.training,
            versions={name: version(name) for name in ("lerobot", "torch")},
        )


def choose_device(wanted: str) -> str:
    if wanted == "auto":
        return str(auto_select_torch_device().type)
    if not is_torch_device_available(wanted):
        raise RobotdError(f'its file says device = "{wanted}", and this machine has none.')
    return wanted


def _loaded(folder: Path, config: Any) -> Any:
    """The loaders of the pi0 family only print why they failed, and return random weights."""
    kind, failures = get_policy_class(config.type), []
    load = kind.load_state_dict

    def watched(*arguments: Any, **options: Any) -> Any:
        try:
            return load(*arguments, **options)
        except Exception as error:
            failures.append(error)
            raise

    with patch.object(kind, "load_state_dict", watched):
        policy = kind.from_pretrained(folder, config=config, strict=True)
    if failures:
        raise RobotdError(f"its weights do not fit its config.json: {failures[0]!s:.400}")
    return policy


def _configure(checkpoint: Checkpoint, device: str) -> Any:
    config = PreTrainedConfig.from_pretrained(checkpoint.folder)
    config.device = device
    config.use_amp = config.use_amp and device == "cuda"
    if getattr(config, "pretrained_backbone_weights", None):
        config.pretrained_backbone_weights = None  # the checkpoint has them; spare the download
    if getattr(config, "temporal_ensemble_coeff", None) is not None:
        # Ensembling needs a chunk every tick. Overlapping chunks are blended instead.
        config.temporal_ensemble_coeff, config.n_action_steps = None, config.chunk_size
    if checkpoint.config.vlm_model_name:
        config.vlm_model_name = backbone(checkpoint.config.vlm_model_name)
    return config


def _overrides(checkpoint: Checkpoint, device: str) -> dict[str, Any]:
    overrides: dict[str, Any] = {"device_processor": {"device": device}}
    name = checkpoint.before.step("tokenizer_processor").config.get("tokenizer_name")
    if name and backbone(name) != name:
        overrides["tokenizer_processor"] = {"tokenizer_name": backbone(name)}
    return overrides
