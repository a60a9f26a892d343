"""Single keys during a session. They come from the terminal, so they work over SSH."""

import os
import select
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from robotd.client import Client
from robotd.protocol.commands import Status

VERDICTS = {"s": "success", "f": "failure", "v": "void"}


class Keyboard:
    def __init__(self, listening: bool) -> None:
        self.listening = listening

    def pressed(self, within_s: float) -> str:
        """Of several, only a stop counts: the rest is pasted text or an arrow key."""
        if not self.listening:
            time.sleep(within_s)
        elif select.select([0], [], [], within_s)[0]:
            typed = os.read(0, 4096).decode(errors="replace").lower()
            self.listening = bool(typed)
            return " " if " " in typed else typed[0] if len(set(typed)) == 1 else ""
        return ""


@contextmanager
def keyboard() -> Iterator[Keyboard]:
    in_front = os.isatty(0)
    with suppress(OSError):  # in the background, touching the terminal would suspend this process
        in_front = os.tcgetpgrp(0) == os.getpgrp()
    if not in_front:
        yield Keyboard(False)
        return
    before = tty.setcbreak(0)  # which discards what was typed early
    try:
        yield Keyboard(True)
    finally:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, before)


def key_help(status: Status) -> str:
    keys = ["Space stops", "Enter resumes", *(f"{key} {word}" for key, word in VERDICTS.items())]
    if status.session and status.session.graded:
        keys += [f"{key} {name}" for key, name in enumerate(["none", *status.session.stages])]
    keys += ["t takes over", "g gives back"] if status.leader else []
    return f"Keys: {', '.join(keys)}."


def obey(key: str, client: Client, status: Status) -> str:
    """Returns what to tell the operator."""
    session = status.session
    if key == " ":
        client.stop()
    elif key in ("\n", "\r") and status.needs_resume:
        client.resume()
    elif key == "t":
        client.takeover()
    elif key == "g":
        client.handback()
    elif session and (key in VERDICTS or (key.isdecimal() and session.graded)):
        client.mark(verdict := VERDICTS.get(key, key), session.runs[1])
        name = ["none", *session.stages][int(key)] if key.isdecimal() else verdict
        return f"Marked run {session.runs[1]}: {name}."
    return ""
