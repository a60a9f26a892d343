"""Worker processes for the videos, and the progress of their jobs."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection

from robotd.errors import RobotdError

type Progress = Callable[[str, int, int], None]  # the stage, how much is done, and of how much

MOST_WORKERS = 8  # an AV1 encoder takes some 200 MB


def silent(stage: str, done: int, total: int) -> None:
    """For callers that show no progress."""


def share_out[T](stage: str, jobs: Sequence[Callable[[], T]], progress: Progress) -> list[T]:
    """The jobs' results, in their order. No worker outlives this call, or its caller."""
    if not jobs:
        return []
    progress(stage, 0, len(jobs))
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["robotd.datasets.takes", "robotd.datasets.trim"])
    lifeline, held = context.Pipe(duplex=False)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = min(cores or 1, MOST_WORKERS, len(jobs))
    with lifeline, held, ProcessPoolExecutor(workers, context, _enlist, (lifeline,)) as pool:
        try:
            futures = [pool.submit(job) for job in jobs]
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                progress(stage, done, len(jobs))
        except BrokenProcessPool:
            raise RobotdError("A video worker was killed, probably for lack of memory.") from None
        except BaseException:
            held.close()  # instead of waiting for the jobs that are left
            raise
    return [future.result() for future in futures]


def _enlist(lifeline: Connection) -> None:
    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=watch, daemon=True).start()
