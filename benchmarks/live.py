"""robotd's real processes on a live twin, watched from the servos' end of the bus."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress

import numpy as np
import psutil

from robotd.arm import GRIPPER
from robotd.arm import registers as reg
from robotd.arm.bus import KEPT_SAG_DEG, KEPT_SQUEEZE
from robotd.arm.limiter import MAX_STEP
from robotd.bench.rig import twin_as_rig
from robotd.client import Client
from robotd.protocol.commands import Command
from robotd.protocol.injections import Injection
from robotd.twin.leader import LeaderArm
from robotd.twin.terminal import Terminal

ROBOTD = [sys.executable, "-m", "robotd"]


@contextmanager
def rig(workspace, seed=0, table=True, more=""):
    with twin_as_rig(workspace, seed, table) as twin:
        with (workspace / "robotd.toml").open("a") as config:
            config.write(f"\n{more}")
        yield twin


def add_policy(workspace, name, checkpoint, units="degrees", more=""):
    (workspace / "policies").mkdir(exist_ok=True)
    text = f'checkpoint = "{checkpoint}"\ntask = "pick up the tube"\nunits = "{units}"\n{more}'
    (workspace / "policies" / f"{name}.toml").write_text(text)


class Witness:
    """Notes what the host tells the servos."""

    def __init__(self, world):
        self.releases = []  # the arm's pose at each
        self.leaps = []  # goals further from the last than the limiter allows
        self.takeovers = 0  # the same, but to where the joint already is
        self.goals, self.largest_step = 0, 0.0
        self._world, self._last, self._from_host = world, {}, False
        unit = world.calibration.from_ticks([2101] * 6) - world.calibration.from_ticks([2100] * 6)
        self._unit = np.abs(unit)
        feed = world.wire.feed

        def watched_feed(data):
            self._from_host = True
            replies, self._from_host = feed(data), False
            return replies

        world.wire.feed = watched_feed
        for joint, servo in enumerate(world.servos):
            servo.write = self._watching(joint, servo, servo.write)

    def pose(self):
        return self._world.calibration.from_ticks([s[reg.POSITION] for s in self._world.servos])

    def _watching(self, joint, servo, write):
        def watched_write(address, data):
            if self._from_host and (address, data[0]) == (reg.TORQUE_ENABLE.address, 0):
                self.releases.append(self.pose())
            if self._from_host and address == reg.GOAL.address:
                self._note(joint, reg.GOAL.decode(data, address), servo[reg.POSITION])
            write(address, data)

        return watched_write

    def _note(self, joint, goal, position):
        unit, last = self._unit[joint], self._last.get(joint)
        self._last[joint], self.goals = goal, self.goals + (joint == 0)
        if last is not None and (step := abs(goal - last) * unit) <= MAX_STEP + unit:
            self.largest_step = max(self.largest_step, step)
        elif (
            abs(goal - position) * unit <= (KEPT_SQUEEZE if joint == GRIPPER else KEPT_SAG_DEG) + 9
        ):
            self.takeovers += 1  # a falling joint moves up to 9° between the read and the write
        else:
            self.leaps.append((self._world.faults.t, joint, last, goal, position))


class Live:
    def __init__(self, folder, stack, seed=1, more=""):
        self.folder, self.client, self._stack = folder, Client(folder), stack
        self.twin = stack.enter_context(rig(folder, seed, more=more))
        self.world, self.witness = self.twin.world, Witness(self.twin.world)
        self.daemon = None

    def start(self, *arguments, **options):
        log = self._stack.enter_context((self.folder / "log").open("a"))
        pipes = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen([*ROBOTD, *arguments], cwd=self.folder, **pipes | options)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def start_daemon(self, **options):
        self.daemon = self.start("run", **options)
        while not self.client.answers():
            assert self.daemon.poll() is None, self.log
            with suppress(subprocess.TimeoutExpired):
                self.daemon.wait(0.05)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def send(self, op="status", **fields):
        return self.client.send(Command(op=op, **fields))

    def inject(self, kind, target="", seconds=2.0):
        self.twin.inject(Injection(kind=kind, target=target, seconds=seconds))

    def child(self, module):
        for child in psutil.Process(self.daemon.pid).children():
            with suppress(psutil.Error):
                if any(module in word for word in child.cmdline()[:4]):
                    return child
        return None

    def cut_the_hosts_power(self):
        """Every process of the daemon ends at once, with no chance to close anything."""
        processes = [daemon := psutil.Process(self.daemon.pid), *daemon.children()]
        for action in ("suspend", "kill"):
            for process in processes:
                with suppress(psutil.Error):
                    getattr(process, action)()
        self.daemon.wait()


@contextmanager
def leader_on_a_port(folder, calibration):
    """A second twin bus, and what robotd.toml has to say about it."""
    arm, ending = LeaderArm(calibration), threading.Event()
    (folder / "leader.json").write_text(calibration.model_dump_json())

    def serve():
        while not ending.is_set():
            terminal.serve(0.05)

    with closing(terminal := Terminal(folder / "leader-port", arm.wire, arm.faults)):
        (thread := threading.Thread(target=serve)).start()
        try:
            yield arm, '[leader]\nport = "leader-port"\ncalibration = "leader.json"\n'
        finally:
            ending.set()
            thread.join()


@contextmanager
def console(folder, *options):
    """Its address."""
    command = [*ROBOTD, "console", "--port=0", *options]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[1]
        finally:
            process.terminate()


@contextmanager
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("google-chrome")
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def squeezed(folder, megabytes):
    """Takes that much of the disk for a while."""
    with (ballast := folder / "ballast").open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, megabytes * 1_000_000)
    try:
        yield
    finally:
        ballast.unlink()
