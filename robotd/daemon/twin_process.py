"""The process in which a daemon's twin lives."""

import signal
import sys
from pathlib import Path

from robotd import children
from robotd.daemon.twin_survey import twin_rig
from robotd.errors import RobotdError
from robotd.twin.process import LiveTwin
from robotd.twin.variation import Variation


def main(seed: str, workspace: str) -> None:
    """Prints its configuration as one line, or why it cannot start."""
    sys.setswitchinterval(0.0002)
    try:
        twin = LiveTwin(int(seed), Path(workspace), twin_rig(Variation.draw(int(seed))))
    except RobotdError as error:
        print(error, flush=True)
        return
    signal.signal(signal.SIGUSR1, lambda *_: twin.chores.append(twin.world.put_tube_back))
    children.when_dismissed(twin.closing.set)
    print(twin.config.model_dump_json(), flush=True)
    twin.serve()


if __name__ == "__main__":
    main(*sys.argv[1:])
