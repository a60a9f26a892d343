"""Questions for the person at the terminal."""

import os
import select
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from robotd.errors import RobotdError

if TYPE_CHECKING:
    from robotd.survey.stage import Favour
    from robotd.vision.pictures import Pixels

COLUMNS = 64  # of a picture


class Person:
    """The operator of a calibration."""

    def ask(self, favour: "Favour", meanwhile: Callable[[], None] | None = None) -> None:
        import termios

        from robotd.survey.stage import FAVOURS

        termios.tcflush(0, termios.TCIFLUSH)  # an early Enter must not start the arm
        print(f"\n{FAVOURS[favour]}\nThen press Enter.", flush=True)
        while meanwhile and not select.select([0], [], [], 0)[0]:
            meanwhile()
        if not os.read(0, 4096):
            raise RobotdError("The terminal was closed.")

    def tell(self, news: str) -> None:
        print(news, flush=True)


def choose(question: str, choices: list[str], otherwise: str) -> str:
    """Without a terminal, `otherwise` is the error that says how to answer it."""
    from rich.prompt import Prompt
    from rich.text import Text

    if not sys.stdin.isatty():
        raise RobotdError(otherwise)
    return Prompt.ask(Text(question), choices=choices or None)


def show(pixels: "Pixels") -> None:
    """Two pixels a character, which works over SSH."""
    import cv2
    from rich.console import Console
    from rich.text import Text

    rows = COLUMNS * len(pixels) // pixels.shape[1] // 2
    small = cv2.resize(pixels, (COLUMNS, 2 * rows), interpolation=cv2.INTER_AREA)
    shades = [[f"rgb({r},{g},{b})" for b, g, r in row] for row in small.tolist()]
    if (console := Console()).color_system:
        for upper, lower in zip(shades[::2], shades[1::2], strict=True):
            pairs = zip(upper, lower, strict=True)
            console.print(Text.assemble(*(("▀", f"{top} on {under}") for top, under in pairs)))
