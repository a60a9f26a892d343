"""The twin in real time: servos on a pseudo-terminal, pictures on ZeroMQ sockets."""

import os
import select
import signal
import sys
import threading
import time
import tty
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import zmq

from robotd import children, priority
from robotd.errors import RobotdError
from robotd.protocol import TICK_S
from robotd.protocol.endpoints import Endpoints
from robotd.twin.cameras import NAMES, Renderer
from robotd.twin.survey import survey
from robotd.twin.variation import Variation
from robotd.twin.world import DRIVE_S, World
from robotd.vision.pictures import encode
from robotd.workspace.config import ArmConfig, CameraConfig, Config

SHUTTER_SLACK_S = 0.004


class LiveTwin:
    """Writes its calibration under `workspace`; `config` describes it like any other rig."""

    def __init__(self, seed: int, workspace: Path) -> None:
        self.world = World(Variation.draw(seed))
        self.closing = threading.Event()
        self.chores: list[Callable[[], None]] = []  # run between two steps of physics
        self._ticked = threading.Event()
        self.world.wire.on_goals.append(self._ticked.set)
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self._qpos = self.world.data.qpos.copy()
        folder, endpoints = workspace / "calibration" / "twin", Endpoints.of(workspace)
        folder.mkdir(parents=True, exist_ok=True)
        arm = ArmConfig(
            port=os.ttyname(self._slave),
            calibration=str(folder / "follower.json"),
            table=str(folder / "table.json"),
        )
        sources = {name: CameraConfig(source=endpoints.address(f"twin-{name}")) for name in NAMES}
        self.config = Config(arm=arm, cameras=sources)
        Path(arm.calibration).write_text(self.world.calibration.model_dump_json(indent=4))
        self._filmer = ThreadPoolExecutor(1)
        self._renderer = self._filmer.submit(Renderer, self.world).result()
        rig = self._filmer.submit(survey, self.world, self._renderer).result()
        Path(arm.table).write_text(rig.model_dump_json(indent=4))

    def serve(self) -> None:
        """Until `closing` is set."""
        filming = self._filmer.submit(self._film)
        priority.go_first()  # real servos have processors of their own
        started = advanced = time.monotonic()
        while not self.closing.is_set() and not filming.done():
            if select.select([self._master], [], [], DRIVE_S)[0]:
                if replies := self.world.wire.feed(os.read(self._master, 4096)):
                    with suppress(BlockingIOError):  # nobody reads them
                        os.write(self._master, replies)
                if time.monotonic() - advanced < 2 * DRIVE_S:
                    continue  # physics does not keep the next packet of a tick waiting
            while self.chores:
                self.chores.pop()()
            self.world.advance_to((advanced := time.monotonic()) - started)
            self._qpos = self.world.data.qpos.copy()
        self.closing.set()
        filming.result()
        os.close(self._master)
        os.close(self._slave)

    def _film(self) -> None:
        with zmq.Context() as context, ExitStack() as stack:
            stack.callback(self._renderer.close)
            sockets = {name: stack.enter_context(context.socket(zmq.PUB)) for name in NAMES}
            for name, socket in sockets.items():
                socket.linger, socket.sndhwm = 0, 2
                socket.bind(str(self.config.cameras[name].source))
            due = time.monotonic()
            while not self.closing.is_set():
                # Real cameras cost the host no processor time, so these render just after a tick.
                time.sleep(max(0.0, due - SHUTTER_SLACK_S - time.monotonic()))
                self._ticked.clear()
                self._ticked.wait(2 * SHUTTER_SLACK_S)
                due = time.monotonic() + TICK_S
                for name, socket in sockets.items():
                    socket.send(encode(self._renderer.render(name, self._qpos, due)))


def main(seed: str, workspace: str) -> None:
    """Prints its configuration as one line, or why it cannot start."""
    sys.setswitchinterval(0.0002)
    try:
        twin = LiveTwin(int(seed), Path(workspace))
    except RobotdError as error:
        print(error, flush=True)
        return
    signal.signal(signal.SIGUSR1, lambda *_: twin.chores.append(twin.world.put_tube_back))
    children.when_dismissed(twin.closing.set)
    print(twin.config.model_dump_json(), flush=True)
    twin.serve()


if __name__ == "__main__":
    main(*sys.argv[1:])
