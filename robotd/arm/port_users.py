"""Which other programs have a serial port open. An exclusive open keeps out only later ones."""

import os
from contextlib import suppress
from pathlib import Path


def other_users(port: str) -> list[str]:
    """Each as `name (process N)`, as far as this user may look into /proc."""
    device, users = os.path.realpath(port), []
    for process in Path("/proc").glob("[0-9]*"):
        opened = set()
        with suppress(OSError):
            for entry in os.scandir(process / "fd"):
                with suppress(OSError):
                    opened.add(os.readlink(entry))
            # Whoever has the other end of a pseudo-terminal is the device, not a user of it.
            far_end = device.startswith("/dev/pts/") and opened & {"/dev/ptmx", "/dev/pts/ptmx"}
            if device in opened and not far_end and int(process.name) != os.getpid():
                users.append(f"{(process / 'comm').read_text().strip()} (process {process.name})")
    return users
