"""From the tick's start to ten subscribers, one of them stuck, with the console open in Chromium.

python -m benchmarks.subscribers outputs/smolvla --runs 3 --timeout 6
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.live import Live, add_policy, browser, console, leader_on_a_port
from robotd.bench.rig import timed
from robotd.daemon.twin_survey import twin_rig
from robotd.twin.variation import Variation

READER = """
import time
from robotd.client import Client
seen = [(time.monotonic() - each.frame.t, each.missed) for each in Client().frames()]
print([[late_s, missed] for late_s, missed in seen])
"""
VIEWER = """
import json, urllib.request
count = 0
while True:
    data = urllib.request.urlopen("{}api/live?after=" + str(count)).read()
    count = json.loads(data[4 : 4 + int.from_bytes(data[:4])])["count"]
"""
STUCK = "import time\nfrom robotd.client import Client\nfor _ in Client().frames(): time.sleep(1e6)"


def subscriber(stack, folder, program):
    command = [sys.executable, "-c", program]
    process = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE))
    stack.callback(process.kill)
    return process


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="or practice")
    parser.add_argument(
        "--no-browser", action="store_true", help="as if that ran on another device"
    )
    args, options = parser.parse_known_args()  # the rest is for robotd eval
    sys.setswitchinterval(0.0002)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servos = twin_rig(Variation.draw(0)).servos
        live = Live(folder, stack, 0, stack.enter_context(leader_on_a_port(folder, servos))[1])
        if args.checkpoint != "practice":
            add_policy(folder, "policy", Path(args.checkpoint).resolve())
        live.start_daemon()
        address = stack.enter_context(console(folder))
        if args.no_browser:
            subscriber(stack, folder, VIEWER.format(address))
        else:
            stack.enter_context(browser()).new_page().goto(address)
        subscriber(stack, folder, STUCK)
        readers = [subscriber(stack, folder, READER) for _ in range(9)]
        time.sleep(10)
        goals, launched = [], time.monotonic()
        live.world.wire.on_goals.append(lambda: goals.append(time.monotonic() - launched))
        name = "practice" if args.checkpoint == "practice" else "policy"
        assert not live.start("eval", name, *options).wait(), live.log
        loop = timed(goals, 0.0, 0, 0).model_dump(exclude={"control_mb", "total_mb"})
        live.daemon.terminate()
        seen = np.concatenate([json.loads(each.stdout.read())[-len(goals) :] for each in readers])
    late_s = seen[:, 0].reshape(len(readers), -1)  # all end on the same frame
    figures = {
        "late_ms_p50_p99_max": np.percentile(1000 * seen[:, 0], [50, 99, 100]).round(2).tolist(),
        "first_subscriber": np.percentile(1000 * late_s.min(axis=0), [50, 99]).round(2).tolist(),
        "received": len(seen),
        "missed": seen[:, 1].sum(),
    }
    print(json.dumps(figures | loop))


if __name__ == "__main__":
    main()
