"""Who goes first when the machine runs short. These are requests, which may be refused."""

import os
import sys
from contextlib import suppress
from pathlib import Path

REAL_TIME = 10


def go_first() -> None:
    """Real-time priority for the calling thread alone. It needs root or an rtprio limit."""
    if sys.platform == "linux":
        with suppress(OSError):
            policy = os.SCHED_FIFO | os.SCHED_RESET_ON_FORK
            os.sched_setscheduler(0, policy, os.sched_param(REAL_TIME))


def go_last() -> None:
    """Behind the parent's tick.

    Unless that is real-time, a nice thread takes 4 ms to give way to it and only an idle-class one
    does so at once. But that class starves beside any other busy program, so it is the last resort.
    """
    os.nice(10)
    if sys.platform == "linux" and not os.sched_getscheduler(os.getppid()) & os.SCHED_FIFO:
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def die_first() -> None:
    """When memory runs out, the kernel takes this process and not the one that holds the arm."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
