"""Child processes that never outlive their parent."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import IO


def spawn(
    module: str, *arguments: str, output: IO[bytes] | int | None = None, share: tuple[int, ...] = ()
) -> subprocess.Popen[bytes]:
    """In its own process group, so that Ctrl-C reaches only the parent, which winds things down.

    Its standard input is its lifeline: closing it, or the parent's death, tells it to end.
    """
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=None if output == subprocess.PIPE else output,
        process_group=0,
        pass_fds=share,
    )


def dismiss(child: subprocess.Popen[bytes]) -> None:
    assert child.stdin
    child.stdin.close()


def kill(child: subprocess.Popen[bytes]) -> None:
    """Without waiting for it: a large process takes several ticks to go."""
    child.kill()
    threading.Thread(target=child.communicate, daemon=True).start()


def when_dismissed(action: Callable[[], object]) -> None:
    def watch() -> None:
        while os.read(0, 4096):
            pass
        action()

    threading.Thread(target=watch, daemon=True).start()
