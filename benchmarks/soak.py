"""A session in real time under random faults, with a stand-in for the operator.

python -m benchmarks.soak --minutes 60 --faults 240 --seed 1000
"""

import argparse
import json
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import get_args

import numpy as np
import psutil
import zmq
from mcap.reader import make_reader

from benchmarks.live import Live, squeezed
from robotd.errors import RobotdError
from robotd.evaluation.report import build_report
from robotd.evaluation.results import Results
from robotd.protocol import TICK_S
from robotd.protocol.endpoints import Endpoints
from robotd.protocol.injections import Kind, targets
from robotd.protocol.sockets import open_socket

OF_PROCESSES = ["kill_worker", "hang_worker", "kill_recorder", "hang_recorder", "full_disk", "stop"]
DAEMON_DEATHS = 6  # all in the first sixth, so that one daemon's memory is seen for the rest
ROOM_MB = 12_000  # more than the session needs


class Soak:
    def __init__(self, folder, stack, seed):
        self.keep_mb = shutil.disk_usage(folder).free // 1_000_000 - ROOM_MB
        self.live = Live(folder, stack, seed, more=f"[recording]\nkeep_free_mb = {self.keep_mb}")
        self.rng, self.seed = np.random.default_rng(seed), seed
        self.done, self.resumes, self.events = Counter(), Counter(), []
        self.results, self.last_seq, self.memory_mb = {}, {}, []
        self.session, self.over = None, threading.Event()
        self._waiting_since = self._hands_off_until = 0.0

    def listen(self):
        """What the daemon published is what must be on the disk."""
        with open_socket(zmq.SUB) as stream:
            stream.subscribe(b"")
            stream.connect(Endpoints.of(self.live.folder).address("stream"))
            while not self.over.is_set():
                if stream.poll(200):
                    topic, data, *_ = stream.recv_multipart()
                    item = json.loads(data)
                    if topic == b"frame" and item["run"]:
                        self.last_seq[item["run"]] = item["seq"]
                    elif topic == b"event" and item["kind"] == "result":
                        self.results[item["data"]["run"]] = item["data"]["outcome"]
                    elif topic == b"event" and item["kind"] == "phase":
                        self.events.append(item)

    def attend(self):
        """Does what the messages ask for, two seconds after they appear."""
        live, now = self.live, time.monotonic()
        status = live.send()
        if not status.needs_resume:
            self._waiting_since = now
        elif now > max(self._waiting_since + 2, self._hands_off_until):
            self._waiting_since = now
            if status.phase == "operator":
                live.twin.chores.append(live.world.put_tube_back)
            try:
                live.send("resume")
                self.resumes[status.message.split(". ")[0][:60]] += 1
            except RobotdError as error:
                if "wraps" in str(error):
                    live.inject("power_cut", seconds=1)
        if status.phase == "idle" and (not self.session or self.session.poll() is not None):
            begun = any(live.folder.glob("sessions/soak/run-*"))
            fresh = "practice", "--runs=10000", f"--seed={self.seed}"
            self.session = live.start("eval", "--session=soak", *(() if begun else fresh))

    def strike(self, kind):
        live, rng = self.live, self.rng
        seconds = rng.uniform(5, 30) if rng.random() < 0.08 else rng.uniform(0.2, 3)
        if kind in get_args(Kind):
            target = str(rng.choice(targets(kind)))
            live.inject(kind, target, seconds + 2 * (kind in ("wrap", "blocked", "slow")))
        elif kind == "kill_daemon":
            live.cut_the_hosts_power() if rng.random() < 0.5 else live.daemon.kill()
            live.daemon.wait()
            if self.session:
                self.session.kill()  # or, just launched, it would start a daemon of its own
            live.start_daemon()
        elif kind == "stop":
            live.send("stop")
            self._hands_off_until = time.monotonic() + seconds
        elif kind == "full_disk":
            threading.Thread(target=self._fill, args=(seconds + 15,)).start()
        elif child := live.child(kind.partition("_")[2]):
            with suppress(psutil.Error):
                child.kill() if kind.startswith("kill") else child.suspend()
        else:
            return
        self.done[kind] += 1

    def _fill(self, seconds):
        with tempfile.TemporaryDirectory(dir=self.live.folder) as folder:
            free_mb = shutil.disk_usage(folder).free // 1_000_000
            with squeezed(Path(folder), max(1, free_mb - self.keep_mb + 500)):
                self.over.wait(seconds)

    def run(self, seconds, faults):
        kinds = [*get_args(Kind), *OF_PROCESSES]
        times = self.rng.uniform(10, seconds - 20, faults)
        plan = list(zip(times, self.rng.permutation(np.resize(kinds, faults)), strict=True))
        plan += [(t, "kill_daemon") for t in self.rng.uniform(20, seconds / 6, DAEMON_DEATHS)]
        plan.sort(reverse=True)
        self.live.start_daemon()
        started = time.monotonic()
        while (t := time.monotonic() - started) < seconds:
            if plan and t > plan[-1][0]:
                self.strike(str(plan.pop()[1]))
            self.attend()
            if t > 60 * len(self.memory_mb):
                self.memory_mb.append(psutil.Process(self.live.daemon.pid).memory_info().rss / 1e6)
                print(f"{t / 60:.0f} min: {self.done.total()} faults, {len(self.results)} runs, "
                      f"{self.memory_mb[-1]:.1f} MB, {len(self.live.witness.leaps)} leaps",
                      file=sys.stderr, flush=True)  # fmt: skip
            time.sleep(0.2)
        while self.live.send().phase in ("fault", "stopped", "operator") and t < seconds + 120:
            self.attend()
            time.sleep(0.2)
            t = time.monotonic() - started
        releases = len(self.live.witness.releases)
        self.live.daemon.send_signal(signal.SIGTERM)
        self.live.daemon.wait()
        return releases

    def audit(self):
        report = build_report(Results.read(folder := self.live.folder / "sessions" / "soak"))
        saved = {run.run: run for run in report.runs}
        broken, missing_s = [], {False: [0.0], True: [0.0]}
        for number, run in saved.items():
            with (folder / f"run-{number:03}.mcap").open("rb") as file:
                seqs, counts = [], Counter()
                for _, channel, message in make_reader(file, validate_crcs=True).iter_messages():
                    counts[channel.topic] += 1
                    seqs += [json.loads(message.data)["seq"]] if channel.topic == "/frame" else []
            pictures = {counts["/camera/top"], counts["/camera/wrist"], len(seqs)}
            broken += [number] if len(pictures) > 1 or set(np.diff(seqs)) - {1} else []
            if seqs and number in self.last_seq:
                missing_s[run.recovered].append((self.last_seq[number] - seqs[-1]) * TICK_S)
        lost = [n for n, was in self.results.items() if n not in saved or saved[n].outcome != was]
        return {
            "runs": Counter(run.outcome for run in report.runs),
            "rescued": f"{report.policies[0].rescued}/{report.policies[0].rescues_tried}",
            "finished_runs_lost": lost,
            "runs_with_gaps": broken,
            "left_out": report.left_out,
            "recovered": len(missing_s[True]) - 1,
            "most_missing_s_whole_recovered": [round(max(missing_s[k]), 2) for k in (False, True)],
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--faults", type=int, default=240)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder in which the workspace stays")
    args = parser.parse_args()
    sys.setswitchinterval(0.0002)
    with ExitStack() as stack:
        folder = args.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(exist_ok=True)
        soak = Soak(folder, stack, args.seed)
        stack.callback(soak.over.set)
        threading.Thread(target=soak.listen).start()
        releases = soak.run(60 * args.minutes, args.faults)
        witness, memory = soak.live.witness, soak.memory_mb[len(soak.memory_mb) // 6 + 1 :]
        (folder / "phases.json").write_text(json.dumps(soak.events))
        figures = {
            "faults": soak.done.total(),
            "kinds": soak.done,
            "uncommanded_releases": releases,
            "parked_at_the_end": len(witness.releases) > releases,
            "goals": witness.goals,
            "largest_step": round(witness.largest_step, 2),
            "steps_past_the_limiter": witness.leaps,
            "joints_taken_over_in_place": witness.takeovers,
            "tracebacks": soak.live.log.count("Traceback"),
            "last_daemons_mb_each_minute": np.round(memory, 1).tolist(),
            "resumes": soak.resumes,
        }
        print(json.dumps(figures | soak.audit(), indent=1))


if __name__ == "__main__":
    main()
