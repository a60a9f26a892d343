"""The control process's end of inference. Nothing here waits."""

import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

import zmq

from robotd import children
from robotd.inference.engines import Engines
from robotd.inference.messages import Answer, Chunk, Load, Request
from robotd.protocol.endpoints import Endpoints, open_socket
from robotd.protocol.frames import PolicyInfo
from robotd.vision.pictures import Picture


class Thinker(ABC):
    def __init__(self) -> None:
        self._loaded: dict[str, PolicyInfo] | None = None
        self._problem: str | None = None
        self._chunks: list[Chunk] = []

    @abstractmethod
    def load(self, load: Load) -> None: ...

    @abstractmethod
    def ask(self, request: Request, pictures: Sequence[Picture]) -> None: ...

    def unload(self) -> None:
        self._loaded, self._problem, self._chunks = None, None, []

    def loaded(self) -> dict[str, PolicyInfo] | None:
        """The policies, once all are warmed up."""
        return self._loaded

    def problem(self) -> str | None:
        """Why inference cannot go on. Call it every tick: it takes in the worker's answers."""
        return self._problem

    def chunks(self) -> list[Chunk]:
        chunks, self._chunks = self._chunks, []
        return chunks

    def _take(self, answer: Answer) -> None:
        self._loaded = answer.loaded or self._loaded
        self._problem = self._problem or answer.problem
        self._chunks += [answer.chunk] if answer.chunk else []


class InlineThinker(Thinker):
    """Thinks within the tick, which only lockstep can afford."""

    def load(self, load: Load) -> None:
        self._engines = Engines(load)
        self._take(self._engines.load())

    def ask(self, request: Request, pictures: Sequence[Picture]) -> None:
        self._take(self._engines.answer(request, pictures))


class WorkerThinker(Thinker):
    """One worker process for each session, so that its memory is returned afterwards."""

    def __init__(self, endpoints: Endpoints) -> None:
        super().__init__()
        self._endpoints = endpoints
        self._worker: subprocess.Popen[bytes] | None = None
        self._sessions = 0

    def load(self, load: Load) -> None:
        self._sessions += 1  # the last session's worker may still be dying on its address
        address = self._endpoints.address(f"inference-{self._sessions % 2}")
        self._socket = open_socket(zmq.DEALER)
        self._socket.connect(address)  # the connecting end queues until the worker is up
        self._socket.send(load.model_dump_json().encode())
        self._worker = children.spawn("robotd.inference.worker", address)

    def ask(self, request: Request, pictures: Sequence[Picture]) -> None:
        parts = [request.model_dump_json().encode(), *(picture.jpeg for picture in pictures)]
        with suppress(zmq.Again):  # the request then expires like any other
            self._socket.send_multipart(parts, zmq.NOBLOCK)

    def problem(self) -> str | None:
        assert self._worker
        while self._socket.poll(0):
            self._take(Answer.model_validate_json(self._socket.recv()))
        if (code := self._worker.poll()) is not None:
            cause = "was killed, perhaps for lack of memory" if code == -9 else f"ended ({code})"
            self._take(Answer(problem=f"The inference worker {cause}."))
        return super().problem()

    def unload(self) -> None:
        super().unload()
        if self._worker:
            self._socket.close()
            self._worker.kill()
            threading.Thread(target=self._worker.communicate, daemon=True).start()
            self._worker = None
