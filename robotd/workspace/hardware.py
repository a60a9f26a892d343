"""The calibrations and cameras that a workspace names."""

from contextlib import ExitStack, closing

from robotd.arm.calibration import Calibration
from robotd.arm.leader import ThreadedLeader
from robotd.arm.port import SerialLine
from robotd.errors import RobotdError
from robotd.vision.camera import ThreadedCamera
from robotd.workspace.config import Workspace
from robotd.workspace.files import read
from robotd.workspace.rig import Rig


def read_calibration(workspace: Workspace) -> Calibration:
    return read(Calibration, workspace.path(workspace.arm.calibration))


def read_rig(workspace: Workspace) -> Rig | None:
    if not (table := workspace.path(workspace.arm.table)).exists():
        return None
    rig = read(Rig, table)
    if rig.servos.servos != read_calibration(workspace).servos:
        raise RobotdError(
            f"{table} was measured under another servo calibration, so its poses are wrong "
            "for this arm. Run `robotd calibrate`, or remove it and use --no-rescue."
        )
    if workspace.sizes.get(rig.camera.name) != rig.camera.size:
        raise RobotdError(
            f"{table} is for camera {rig.camera.name} at {rig.camera.size[0]}x"
            f"{rig.camera.size[1]}, which robotd.toml does not have. Run `robotd calibrate`."
        )
    return rig


def open_leader(workspace: Workspace, stack: ExitStack) -> ThreadedLeader | None:
    """It may be plugged in later."""
    if not (config := workspace.config.leader):
        return None
    port = workspace.path(config.port)
    if port.resolve() == workspace.path(workspace.arm.port).resolve():
        raise RobotdError("[leader] and [arm] in robotd.toml name the same port.")

    def connect() -> SerialLine:
        if not port.exists():
            raise RobotdError(f"{port} is not there. Plug it in.")
        return SerialLine(str(port))

    leader = ThreadedLeader(connect, read(Calibration, workspace.path(config.calibration)))
    stack.callback(leader.end)
    return leader


def open_cameras(workspace: Workspace, stack: ExitStack) -> dict[str, ThreadedCamera]:
    return {
        name: stack.enter_context(
            closing(
                ThreadedCamera(workspace.source(camera), workspace.sizes[name], camera.rotation)
            )
        )
        for name, camera in workspace.config.cameras.items()
    }
