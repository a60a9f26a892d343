"""Child processes that yield the processor to the tick and never outlive their parent."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO


def spawn(
    module: str, *arguments: str, output: IO[bytes] | int | None = None
) -> subprocess.Popen[bytes]:
    """In its own session, so that Ctrl-C reaches only the parent, which winds things down.

    Its standard input is its lifeline: closing it, or the parent's death, tells it to end.
    """
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=None if output == subprocess.PIPE else output,
        start_new_session=True,
    )


def dismiss(child: subprocess.Popen[bytes]) -> None:
    assert child.stdin
    child.stdin.close()


def when_dismissed(action: Callable[[], object]) -> None:
    def watch() -> None:
        while os.read(0, 4096):
            pass
        action()

    threading.Thread(target=watch, daemon=True).start()


def yield_to_tick(idle: bool = False) -> None:
    """Lower the calling thread, and those it starts. An idle one is preempted at once."""
    os.nice(5)
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_IDLE if idle else os.SCHED_BATCH, os.sched_param(0))
