"""Who goes first when the processor is short. Both are requests, which a system may refuse."""

import os
import sys
from contextlib import suppress


def go_first() -> None:
    """Real-time priority for the calling thread alone. It needs root or an rtprio limit."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(10))


def go_last() -> None:
    """Only an idle-class thread gives way at once when the tick wakes; a nice one takes 4 ms."""
    os.nice(10)
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
