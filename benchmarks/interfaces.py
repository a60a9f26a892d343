"""Every command, the client and the console, on a small input and on one ten times as large.

python -m benchmarks.interfaces [results|datasets|daemon|setup|lockstep]...
"""

import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from urllib.request import urlopen

from benchmarks.generated import evaluation, rescue
from benchmarks.live import ROBOTD, Live, console
from robotd.daemon.lockstep import LockstepStation
from robotd.daemon.twin_survey import twin_rig
from robotd.twin.variation import Variation

ON_RESULTS = [
    "report {}",
    "report {} --json",
    "report {} --csv runs.csv",
    "report {} --html runs.html",
    "compare {}",
    "mark failure {}/2",
]
ON_DATASETS = [
    "dataset build {0} --out {0}-full",
    "dataset build {0} --out {0}-small --width 160",
    "dataset inspect {0}-full",
    "dataset check {0}-full",
    "dataset trim {0}-full --out {0}-trimmed",
]
ON_THE_DAEMON = ["--help", "status", "get", "set grip.squeeze=5", "stop", "resume"]
PAGES = ["api/sessions", "api/sessions/{}", "api/sessions/{}/2", "reports/{}.html"]


def show(name, action, times):
    seconds = []
    for _ in range(times):
        started = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - started)
    print(f"{name:50} {median(seconds):8.3f} s", flush=True)


def command(folder, line, times=1, check=True):
    words, quiet = [*ROBOTD, *line.split()], {"capture_output": True, "stdin": subprocess.DEVNULL}
    show(line, lambda: subprocess.run(words, cwd=folder, check=check, **quiet), times)


def film(stack):
    """The twin's pictures, with their noise, in a loop."""
    station, views = LockstepStation(Variation.draw(1), stack), []
    for _ in range(30):
        station.next_tick(lambda _: None)
        views.append({name: camera.latest().jpeg for name, camera in station.cameras.items()})
    return lambda code: views[code % len(views)]


def results(folder, stack):
    address, jpegs = stack.enter_context(console(folder)), film(stack)
    command(folder, "compare 11/50 8/50", 5)
    command(folder, "compare 110/500 80/500", 5)
    for runs in (50, 500):
        name, wins = f"of{runs}", {"a": "10010" * (runs // 10), "b": "01000" * (runs // 10)}
        evaluation(folder / "sessions" / name, wins, frames=30, jpegs=jpegs)
        for line in ON_RESULTS:
            command(folder, line.format(name), 5)
        for page in (address + page.format(name) for page in PAGES):
            show(page.removeprefix(address), lambda page=page: urlopen(page).read(), 5)


def datasets(folder, stack):
    jpegs = film(stack)
    for runs in (4, 40):
        for run in range(1, runs + 1):  # 3 s of the expert after 9 s of the policy
            rescue(folder / f"sessions/of{runs}/run-{run:03d}.mcap", run, 90, 270, jpegs=jpegs)
        for line in ON_DATASETS:
            command(folder, line.format(f"of{runs}"))
    for frames in (150, 1500):
        rescue(folder / f"sessions/frames{frames}/run-001.mcap", 1, 30, frames - 30, jpegs=jpegs)
        command(folder, f"replay frames{frames}/1 --no-video", 3)
        command(folder, f"replay frames{frames}/1")


def daemon(folder, stack):
    live = Live(folder, stack)
    show("run, until it answers", live.start_daemon, 1)
    for line in ON_THE_DAEMON:
        command(folder, line, 15)
    show("watch, to its first line", lambda: first_line(folder, "watch"), 5)
    show("console, to its address", lambda: first_line(folder, "console", "--port=0"), 5)
    show("Client.status", live.client.status, 50)
    show("Client.set", lambda: live.client.set({"grip.squeeze": 4}), 50)
    show("Client.frames, to the first", lambda: first_frame(live.client), 20)
    with console(folder) as address:
        show("api/live", lambda: urlopen(f"{address}api/live").read(), 20)
    for line in ("home", "park", "inject slow top --seconds 0.01"):
        command(folder, line)
    show("Client.stop", live.client.stop, 50)


def first_line(folder, *words):
    with subprocess.Popen([*ROBOTD, *words], cwd=folder, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()


def first_frame(client):
    with closing(client.frames()) as frames:
        next(frames)


def setup(folder, stack):
    subprocess.run([sys.executable, "-m", "robotd.bench.untrained", "act", folder / "act"])
    Live(folder, stack, more='[access]\ntcp = "127.0.0.1:5560"')
    for line in ("init", "policy add act --units degrees", "service units", "access add laptop"):
        command(folder, line)
    command(folder, "doctor", check=False)
    stack.close()
    command(folder, "calibrate --twin")


def lockstep(folder, _stack):
    for seed in (0, 1):
        twin_rig(Variation.draw(seed))
    command(folder, "sweep grip.squeeze=3,6 --fast --runs 3")
    for runs in (5, 50):
        command(folder, f"demo --fast --runs {runs}")
        shutil.rmtree(folder / "sessions")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["results", "datasets", "daemon", "setup", "lockstep"]:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            globals()[part](Path(folder), stack)
