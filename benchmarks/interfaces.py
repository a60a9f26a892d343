"""Every command that does not move the arm, the client and the console, on small and large inputs.

python -m benchmarks.interfaces
"""

import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from urllib.request import urlopen

from benchmarks.generated import evaluation
from benchmarks.live import ROBOTD, Live, console
from robotd.daemon.lockstep import LockstepStation
from robotd.twin.variation import Variation

ON_RESULTS = [
    "report {}",
    "report {} --json",
    "report {} --csv runs.csv",
    "report {} --html runs.html",
    "compare {}",
    "mark failure {}/2",
]
ON_THE_DAEMON = ["--help", "status", "get", "set grip.squeeze=5", "stop", "resume"]
PAGES = ["api/sessions", "api/sessions/{}", "api/sessions/{}/2", "reports/{}.html"]


def show(name, action, times=7):
    seconds = []
    for _ in range(times):
        started = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - started)
    print(f"{name:40} {1000 * median(seconds):8.1f} ms", flush=True)


def command(folder, line, times=7):
    words = [*ROBOTD, *line.split()]
    show(line, lambda: subprocess.run(words, cwd=folder, check=True, capture_output=True), times)


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        address = stack.enter_context(console(folder))
        views = LockstepStation(Variation.draw(1), stack).cameras
        jpegs = {name: camera.latest().jpeg for name, camera in views.items()}
        command(folder, "compare 11/50 8/50")
        for runs in (50, 500):
            name = f"of{runs}"
            wins = {"a": "10010" * (runs // 10), "b": "01000" * (runs // 10)}
            evaluation(folder / "sessions" / name, wins, frames=30, jpegs=lambda _: jpegs)
            for line in ON_RESULTS:
                command(folder, line.format(name), times=3)
            for page in (address + page.format(name) for page in PAGES):
                show(page.removeprefix(address), lambda page=page: urlopen(page).read(), times=3)
        live = Live(folder, stack)
        live.start_daemon()
        for line in ON_THE_DAEMON:
            command(folder, line)
        show("Client.status", live.client.status, times=50)
        show("Client.set", lambda: live.client.set({"grip.squeeze": 4}), times=50)
        show("Client.stop", live.client.stop, times=50)


if __name__ == "__main__":
    main()
