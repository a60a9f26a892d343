"""A LeRobot checkpoint, run with its own processors."""

from importlib.metadata import version
from typing import Any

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
from robotd.fast.choice import Probes, mapped, speed_up
from robotd.inference.checkpoint import STATE, WEIGHTS, Checkpoint, backbone
from robotd.inference.feeding import View, arrays, made_up, views_at_load, warm_up
from robotd.inference.messages import Load, Request
from robotd.protocol import JOINTS
from robotd.protocol.frames import STOCK, Engine, PolicyInfo

GUIDED_STEPS = 10  # real-time chunking steers this many steps beyond those played meanwhile


class LeRobotEngine:
    def __init__(self, checkpoint: Checkpoint, load: Load) -> None:
        self._checkpoint, self._calibration, self._seed = checkpoint, load.calibration, load.seed
        self._device = choose_device(checkpoint.file.device)
        config = _configure(checkpoint, self._device)
        fast = config.type == "smolvla" and checkpoint.file.engine == "auto"
        if fast and self._device == "cpu":
            self.policy = mapped(checkpoint.folder / WEIGHTS, config)
        else:
            config.compile_model = getattr(config, "compile_model", False) and not fast
            self.policy = get_policy_class(config.type).from_pretrained(
                checkpoint.folder, config=config, strict=True
            )
        self._config = config = self.policy.config
        self._guided = self.policy.supports_rtc()
        if self._guided:
            config.rtc_config = RTCConfig()
            self.policy.init_rtc_processor()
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
            batches = [self._batch(*seen) for seen in zip(request.states, views, strict=True)]
            if len(batches) > 1:
                prediction = self._from_history(batches)
            else:
                prediction = self._from_present(batches[0], mode, request)
        actions = prediction.float().cpu().numpy().astype(float)
        return self._calibration.from_units(actions, self._checkpoint.file.units)

    def _from_present(self, batch: dict[str, Any], mode: ExecutionMode, request: Request) -> Any:
        steps, continuation = self._config.chunk_size, {}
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
        """Diffusion and VQ-BeT read their last observations from the policy's own queues."""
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
            prepare_observation_for_inference(observation, device, file.task, "so_follower")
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
        typical = [self.probe(made_up(load, seed), seed) for seed in (2, 3)]
        live = [self.probe(view, seed) for seed, view in enumerate(views_at_load(load, 2))]
        return speed_up(self.policy, self._checkpoint.folder / WEIGHTS, Probes(typical, live))

    def _warm_up(self, load: Load, engine: Engine) -> PolicyInfo:
        history = self._config.n_obs_steps
        calls = 3 if self._device != "cpu" else 1 if engine.speedup else 2  # the check was one
        steps, latency_s = warm_up(self.predict, load, history, calls)
        return PolicyInfo(
            kind=self._config.type,
            device=self._device,
            history=history,
            chunk_steps=steps,
            execute_steps=min(steps, getattr(self._config, "n_action_steps", steps)),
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
