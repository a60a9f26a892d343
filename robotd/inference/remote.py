"""A policy that LeRobot's `lerobot-policy-server` runs, usually on another machine."""

import time
from contextlib import suppress
from typing import Any
from uuid import uuid4

import numpy as np
from lerobot.inference import ChunkRequest, ExecutionMode, ObservationSnapshot
from lerobot.inference import RemoteInferenceConfig as Config
from lerobot.policies.rtc.action_queue import QueueSnapshot
from lerobot.remote_inference import AdmissionDeniedError, RemoteClient

from robotd.arm import Vector
from robotd.errors import RobotdError
from robotd.inference.contract import fit
from robotd.inference.feeding import View, arrays, warm_up
from robotd.inference.messages import Load, Request
from robotd.protocol.frames import Engine, PolicyInfo, expiry_s
from robotd.protocol.lerobot import STATE
from robotd.protocol.sessions import PolicyFile

HANDSHAKE_S = 4.0
RELEASED_WITHIN_S = 15.0  # by default a server keeps a dead client's place for 10 s


class Unanswered(RobotdError):
    pass


class RemoteEngine:
    def __init__(self, name: str, file: PolicyFile, load: Load) -> None:
        self._file, self._load = file, load
        self._where = f"deployment {file.deployment or name} at {file.server}"
        self._config = Config(
            endpoint=f"tcp/{file.server}",
            deployment=file.deployment or name,
            semantics="the server's",
            chunk_merge="append",  # the daemon aligns and blends the chunks itself
            encoding="jpeg",
            jpeg_quality=95,
            handshake_timeout_s=HANDSHAKE_S,
        )
        self._last: tuple[Request, Any] | None = None
        steps, latency_s = self._warmed_up()
        self._config.action_timeout_s = expiry_s(latency_s)
        client = self._client
        self.info = PolicyInfo(
            kind="remote",
            device="remote",
            history=1,
            chunk_steps=steps,
            execute_steps=client.capabilities.execution_steps,
            latency_s=latency_s,
            engine=Engine(name="lerobot-policy-server"),
            versions={"artifact": client.artifact_identity},
        )

    def predict(self, request: Request, views: list[View]) -> Vector:
        client, file, calibration = self._client, self._file, self._load.calibration
        state = calibration.to_units(np.array(request.states[-1]), file.units)
        features = {STATE: state.astype(np.float32), **arrays(views[-1], self._cameras)}
        seen = ObservationSnapshot(features, time.monotonic(), file.task, 0, uuid4().hex)
        try:
            if not self._last or self._last[0].handover != request.handover:
                self._last = None
                client.control("reset", client.generation + 1)
            left, delay = self._continuation(request)
            asked = ChunkRequest(seen, left, uuid4().hex, client.generation, self._mode, delay, 0.0)
            chunk = client.infer(asked, cancelled=lambda: not client.present)
        except Exception as error:
            with suppress(Exception):  # so that the next worker is admitted at once
                client.close()
            cause = str(error) or "the connection was lost"
            raise Unanswered(f"its server did not answer: {cause:.300}.") from None
        self._last = request, chunk
        return calibration.from_units(chunk.canonical_actions.numpy().astype(float), file.units)

    def _continuation(self, request: Request) -> tuple[Any, int]:
        model = canonical = None
        delay = 0
        if self._last and request.delay and self._mode is ExecutionMode.RTC_GUIDED:
            played, last = request.played - self._last[0].played, self._last[1]
            model, canonical = last.model_actions[played:], last.canonical_actions[played:]
            delay = min(request.delay, len(model), self._client.capabilities.rtc_horizon)
        return QueueSnapshot(self._client.generation, 0, 0, model, canonical, ()), delay

    def _warmed_up(self) -> tuple[int, float]:
        started = time.monotonic()
        while True:
            try:
                self._client, self._last = self._connected(), None
                limits = self._client.descriptor["limits"]
                self._config.action_timeout_s = HANDSHAKE_S + limits["action_deadline_s"]
                return warm_up(self.predict, self._load, history=1, calls=2)
            except Exception as error:  # Zenoh has kinds of its own
                if type(error) is RobotdError:  # a misfit, which waiting does not mend
                    raise
                busy = isinstance(error, AdmissionDeniedError)
                if time.monotonic() - started > max(
                    self._load.patience_s, busy * RELEASED_WITHIN_S
                ):
                    raise RobotdError(self._explained(error)) from None
            time.sleep(0.5)

    def _connected(self) -> Any:
        client = RemoteClient.connect(self._config)
        try:
            offer, semantics = client.capabilities, client.descriptor["semantics"]
            self._cameras = fit(offer, semantics, self._file, self._load.cameras)
            guided = ExecutionMode.RTC_GUIDED in offer.modes
            self._mode = ExecutionMode.RTC_GUIDED if guided else offer.modes[0]
            client.admit(
                features=offer.features,
                action_feature=offer.action_feature,
                semantics=semantics,
                action_interval=offer.action_interval,
                mode=self._mode.value,
            )
        except Exception:
            client.transport.close()
            raise
        return client

    def _explained(self, error: Exception) -> str:
        if isinstance(error, AdmissionDeniedError | Unanswered):
            return str(error)
        return (
            f"there is no {self._where}. Start `robotd policy serve` there, and check `server` and "
            f"`deployment` in its file. LeRobot says: {error!s:.200}"
        )
