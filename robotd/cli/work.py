"""What the dataset commands share: their optional packages, and progress on standard error."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from robotd.extras import require

LINE_EVERY_S = 10.0  # without a terminal


@contextmanager
def long_work() -> Iterator[Callable[[str, int, int], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task, current, said_at = bar.add_task("reading", total=None), "", 0.0

    def show(stage: str, done: int, total: int) -> None:
        nonlocal current, said_at
        if stage != current:
            bar.reset(task, total=total, description=stage)
        bar.update(task, completed=done)
        due = stage != current or done == total or time.monotonic() - said_at > LINE_EVERY_S
        if due and bar.disable:
            print(f"{stage}: {done} of {total}", file=sys.stderr)
            said_at = time.monotonic()
        current = stage

    for number in (signal.SIGTERM, signal.SIGHUP):  # end as on Ctrl-C, leaving nothing behind
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    require("datasets")
    with bar:
        yield show
