"""The twin in real time: servos on a pseudo-terminal, pictures on ZeroMQ sockets."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import zmq
from pydantic import ValidationError

from robotd import priority
from robotd.protocol import TICK_S
from robotd.protocol.checked import explain
from robotd.protocol.endpoints import Endpoints
from robotd.protocol.injections import TWIN_CAMERAS, Injection
from robotd.protocol.sockets import open_socket
from robotd.twin.cameras import Renderer
from robotd.twin.terminal import Terminal
from robotd.twin.variation import Variation
from robotd.twin.world import DRIVE_S, World
from robotd.vision.pictures import encode
from robotd.workspace.config import ArmConfig, CameraConfig, Config
from robotd.workspace.rig import Rig

SHUTTER_SLACK_S = 0.004
SLOW_EVERY = 6


class LiveTwin:
    """Writes its calibration under `workspace`; `config` describes it like any other rig."""

    def __init__(self, seed: int, workspace: Path, rig: Rig | None) -> None:
        self.world = World(Variation.draw(seed))
        self.closing = threading.Event()
        self.chores: list[Callable[[], None]] = []  # run between two steps of physics
        self._ticked = threading.Event()
        self.world.wire.on_goals.append(self._ticked.set)
        self._qpos = self.world.data.qpos.copy()
        folder, self._endpoints = workspace / "calibration" / "twin", Endpoints.of(workspace)
        folder.mkdir(parents=True, exist_ok=True)
        arm = ArmConfig(
            port=str(self._endpoints.folder / "twin-port"),
            calibration=str(folder / "follower.json"),
            table=str(folder / "table.json"),
        )
        self._sources = {name: self._endpoints.address(f"twin-{name}") for name in TWIN_CAMERAS}
        cameras = {name: CameraConfig(source=source) for name, source in self._sources.items()}
        self.config = Config(arm=arm, cameras=cameras)
        Path(arm.calibration).write_text(self.world.calibration.model_dump_json(indent=4))
        if rig:
            Path(arm.table).write_text(rig.model_dump_json(indent=4))
        self._terminal = Terminal(Path(arm.port), self.world.wire, self.world.faults)
        self._filmer = ThreadPoolExecutor(1)
        self._renderer = self._filmer.submit(Renderer, self.world).result()

    def inject(self, injection: Injection) -> None:
        self.chores.append(lambda: self.world.faults.inject(injection))

    def serve(self) -> None:
        """Until `closing` is set."""
        filming = self._filmer.submit(self._film)
        priority.go_first()  # real servos have processors of their own
        started = advanced = time.monotonic()
        with closing(self._terminal):
            while not self.closing.is_set() and not filming.done():
                if self._terminal.serve(DRIVE_S) and time.monotonic() - advanced < 2 * DRIVE_S:
                    continue  # physics does not keep the next packet of a tick waiting
                while self.chores:
                    self.chores.pop(0)()
                self.world.advance_to((advanced := time.monotonic()) - started)
                self._qpos = self.world.data.qpos.copy()
        self.closing.set()
        filming.result()

    def _film(self) -> None:
        with ExitStack() as stack:
            stack.callback(self._renderer.close)
            orders = stack.enter_context(open_socket(zmq.REP))
            orders.bind(self._endpoints.address("twin-faults"))
            sockets = {name: stack.enter_context(open_socket(zmq.PUB)) for name in TWIN_CAMERAS}
            for name, socket in sockets.items():
                socket.sndhwm = 2
                socket.bind(self._sources[name])
            due, shot, last = time.monotonic(), 0, dict.fromkeys(TWIN_CAMERAS, b"")
            while not self.closing.is_set():
                # Real cameras cost the host no processor time, so these render just after a tick.
                time.sleep(max(0.0, due - SHUTTER_SLACK_S - time.monotonic()))
                self._ticked.clear()
                self._ticked.wait(2 * SHUTTER_SLACK_S)
                due, shot = time.monotonic() + TICK_S, shot + 1
                for name, socket in sockets.items():
                    if jpeg := self._shoot(name, shot, last[name]):
                        socket.send(jpeg)
                        last[name] = jpeg
                if orders.poll(0):
                    orders.send_string(self._take(orders.recv_multipart()[0]))

    def _shoot(self, name: str, shot: int, last: bytes) -> bytes | None:
        on = self.world.faults.on
        if on("camera_gone", name) or (on("slow", name) and shot % SLOW_EVERY):
            return None
        if on("frozen", name):
            return last
        view = TWIN_CAMERAS[TWIN_CAMERAS.index(name) - on("cameras_swapped")]
        jpeg = encode(self._renderer.render(view, self._qpos, shot * TICK_S))
        return jpeg[: len(jpeg) // 3] if on("corrupt", name) else jpeg

    def _take(self, order: bytes) -> str:
        """Returns what is wrong with it."""
        try:
            self.inject(Injection.model_validate_json(order))
        except ValidationError as error:
            return explain(error)
        return ""
