"""The control process's end of inference. Nothing here waits."""

import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress

import zmq

from robotd import children
from robotd.inference.messages import Answer, Chunk, Load, Request
from robotd.protocol.endpoints import Endpoints
from robotd.protocol.frames import PolicyInfo
from robotd.protocol.sockets import open_socket
from robotd.vision.pictures import Picture

RESTARTS_IN_A_ROW = 3  # without a chunk between them
FIRST_LOAD_S = 1800.0  # it may download and compile
SERVER_RESTART_S = 120.0


class Thinker(ABC):
    def __init__(self) -> None:
        self.loaded: dict[str, PolicyInfo] | None = None  # once all are warmed up
        self.problem: str | None = None  # why inference cannot go on
        self._setback: str | None = None
        self._chunks: list[Chunk] = []
        self._restarts, self._begun = 0, False
        self._models: list[str | None] = []  # that servers had at the session's first load

    @abstractmethod
    def ask(self, request: Request, pictures: Sequence[Picture]) -> None: ...

    @abstractmethod
    def _start(self) -> None: ...

    @property
    def busy(self) -> bool:
        """An answer is on its way."""
        return False

    def load(self, load: Load) -> None:
        """It starts with `begin`."""
        self._load, self.problem, self._setback, self._restarts = load, None, None, 0
        self._models, self._begun = [], False

    def begin(self, pictures: Mapping[str, Picture]) -> None:
        """Once every camera has a picture, on which a fast engine can then be checked."""
        if not self._begun:
            self._begun = True
            if not all(policy.scripted for policy in self._load.policies):
                self._load.jpegs = {name: picture.jpeg for name, picture in pictures.items()}
            self._start()

    def unload(self) -> None:
        self.loaded, self._chunks = None, []

    def restart(self, reason: str) -> None:
        self.unload()
        self._restarts += 1
        if self._restarts > RESTARTS_IN_A_ROW:
            self.problem = f"{reason} Restarting it {RESTARTS_IN_A_ROW} times did not help."
        else:
            self._setback, self._load.patience_s = reason, SERVER_RESTART_S
            self._start()

    def poll(self) -> str | None:
        """Take in the answers, every tick. Returns why the policies are being loaded again."""
        setback, self._setback = self._setback, None
        return setback

    def chunks(self) -> list[Chunk]:
        chunks, self._chunks = self._chunks, []
        return chunks

    def _take(self, answer: Answer) -> None:
        if answer.chunk:
            self._chunks, self._restarts = [*self._chunks, answer.chunk], 0
        elif answer.problem and self.loaded:  # such as running out of memory
            self.restart(answer.problem)
        else:
            models = [info.versions.get("artifact") for info in (answer.loaded or {}).values()]
            self._models = self._models or models
            if models and models != self._models:
                self.problem = "A policy server has come back with another model."
            else:
                self.loaded, self.problem = answer.loaded, answer.problem


class InlineThinker(Thinker):
    """Thinks within the tick, for a lockstep twin that serves no commands."""

    def ask(self, request: Request, pictures: Sequence[Picture]) -> None:
        self._take(self._engines.answer(request, pictures))

    def _start(self) -> None:
        from robotd.inference.engines import Engines

        self._engines = Engines(self._load)
        self._take(self._engines.load())


class WorkerThinker(Thinker):
    """One worker process for each session, so that its memory is returned afterwards."""

    def __init__(self, endpoints: Endpoints) -> None:
        super().__init__()
        self._endpoints = endpoints
        self._worker: subprocess.Popen[bytes] | None = None
        self._workers = 0
        self._asked_at: float | None = None

    @property
    def busy(self) -> bool:
        if not self._worker or self._asked_at is None or self._worker.poll() is not None:
            return False
        return not self._socket.poll(0) and time.monotonic() - self._asked_at < self._load_within_s

    def load(self, load: Load) -> None:
        self._load_within_s = FIRST_LOAD_S
        super().load(load)

    def ask(self, request: Request, pictures: Sequence[Picture]) -> None:
        parts = [request.model_dump_json().encode(), *(picture.jpeg for picture in pictures)]
        self._asked_at = time.monotonic()
        with suppress(zmq.Again):  # the request then expires like any other
            self._socket.send_multipart(parts, zmq.NOBLOCK)

    def poll(self) -> str | None:
        if not self._begun:
            return None
        age_s = time.monotonic() - self._started
        while self._worker and self._socket.poll(0):
            answer, self._asked_at = Answer.model_validate_json(self._socket.recv()), None
            if answer.loaded:
                remote = any(each.file and each.file.server for each in self._load.policies)
                self._load_within_s = 20 + 3 * age_s + remote * SERVER_RESTART_S
            self._take(answer)
        if self._worker and (code := self._worker.poll()) is not None:
            cause = "was killed, perhaps for lack of memory" if code == -9 else f"ended ({code})"
            self.restart(f"The inference worker {cause}.")
        elif not (self.loaded or self.problem or self._setback) and age_s > self._load_within_s:
            self.restart("The inference worker hung while loading.")
        return super().poll()

    def unload(self) -> None:
        super().unload()
        if self._worker:
            self._socket.close()
            children.kill(self._worker)
            self._worker = None

    def _start(self) -> None:
        self._workers += 1  # the last worker may still be dying on its address
        address = self._endpoints.address(f"inference-{self._workers % 8}")
        self._started = self._asked_at = time.monotonic()
        try:
            self._worker = children.spawn("robotd.inference.worker", address)
        except OSError as error:
            self.problem = f"The inference worker cannot start: {error.strerror}."
            return
        self._socket = open_socket(zmq.DEALER)
        self._socket.connect(address)  # the connecting end queues until the worker is up
        self._socket.send(self._load.model_dump_json().encode())
