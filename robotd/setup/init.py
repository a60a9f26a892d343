"""`robotd init`: fills in what a workspace's robotd.toml lacks, and changes nothing else."""

import shutil
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

import tomlkit

from robotd.arm.calibration import Calibration
from robotd.errors import RobotdError
from robotd.protocol.checked import check
from robotd.setup import devices
from robotd.vision.pictures import Pixels, encode
from robotd.workspace.config import CameraConfig, Config, SkillFile, Workspace
from robotd.workspace.files import editable, read, write

type Ask = Callable[[str, list[str], str], str]  # a question, its choices, and how else to answer
type Search[T] = Generator[str, None, T]  # tells as it goes


def initialise(
    root: Path,
    port: str | None,
    calibration: Path | None,
    cameras: dict[str, str],
    ask: Ask | None,
    show: Callable[[Pixels], None],
) -> Iterator[str]:
    workspace, path = Workspace(root), root / "robotd.toml"
    config = workspace.config
    if (config.arm and (port or calibration)) or cameras.keys() & config.cameras.keys():
        raise RobotdError("robotd.toml names that device already. Change or remove it there.")
    for folder in ("policies", "skills", "calibration"):
        (root / folder).mkdir(exist_ok=True)
    if not (skill := root / "skills" / "rescue.toml").exists():
        skill.write_text(tomlkit.dumps(SkillFile().model_dump(exclude_none=True)))
    document = editable(path)
    if not config.arm and (arm := (yield from _find_arm(workspace, port, calibration, ask))):
        document["arm"] = arm
    if not config.leader and (leader := _find_leader(workspace, document.get("arm"))):
        document["leader"] = leader
        yield f"{leader['port']} is the leader arm, for `robotd takeover`."
    if not (cameras or config.cameras):
        cameras = yield from _find_cameras(root, ask, show)
    for name, source in cameras.items():
        opened = workspace.source(CameraConfig(source=source))
        stable = devices.stable_name(f"/dev/video{opened}" if isinstance(opened, int) else source)
        table = document.setdefault("cameras", tomlkit.table(is_super_table=True))
        table[name] = {"source": stable if "/by-path/" in stable else source}
    config = check(Config, document.unwrap(), "robotd.toml was left as it is")
    write(path, tomlkit.dumps(document))
    if config.arm and config.cameras:
        yield "robotd.toml is complete. Next: `robotd doctor`, then `robotd calibrate`."
    else:
        yield "Wrote robotd.toml. Run `robotd init` again for the rest; `robotd demo` works now."


def _find_arm(
    workspace: Workspace, given_port: str | None, given_file: Path | None, ask: Ask | None
) -> Search[dict[str, str] | None]:
    root, folder, leader = workspace.root, devices.calibration_folder(), workspace.config.leader
    leaders = list(folder.glob("teleoperators/*/*.json"))
    leaders += [workspace.path(leader.calibration)] if leader else []
    # A copy in the workspace does not say whose it is, so what is known as a leader's goes first.
    files = [*root.glob("calibration/*.json"), *folder.glob("robots/*/*.json")]
    files = [file for file in files if file not in leaders]
    known = [*leaders, *files]
    if given_file:
        read(Calibration, given_file)
        files, known = [given_file], [given_file, *leaders]
    ports = [devices.stable_name(given_port)] if given_port else devices.servo_boards()
    if not ports:
        yield "No servo board found. Plug the arm in, or name its port with --port."
    followers: dict[str, Path] = {}
    for port in ports:
        try:
            match = devices.matching_calibration(port, known)
            if not match:
                raise RobotdError(
                    f"Its servos match no usable calibration in {given_file or folder}. "
                    "Run `lerobot-calibrate`, or name the file with --calibration."
                )
        except RobotdError as error:
            if given_port:
                raise
            yield f"{port}: {error}"
            continue
        yield f"{port}: the {'follower' if match in files else 'leader'} of {match}"
        followers |= {port: match} if match in files else {}
    if not followers:
        return None
    port = next(iter(followers))
    if len(followers) > 1 and not ask:
        yield "There are several followers. Name one with --port."
        return None
    if len(followers) > 1 and ask:
        port = ask("Which arm is robotd to drive?", list(followers), "")
    return {"port": port, "calibration": _copied(followers[port], root, "follower")}


def _find_leader(workspace: Workspace, arm: dict[str, str] | None) -> dict[str, str] | None:
    files = list(devices.calibration_folder().glob("teleoperators/*/*.json"))
    for port in devices.servo_boards() if files else []:
        if not arm or Path(port).resolve() != workspace.path(arm["port"]).resolve():
            with suppress(RobotdError):
                if match := devices.matching_calibration(port, files):
                    return {"port": port, "calibration": _copied(match, workspace.root, "leader")}
    return None


def _copied(file: Path, root: Path, role: str) -> str:
    if file.resolve().parent == (root / "calibration").resolve():
        return f"calibration/{file.name}"
    names = (f"{role}-{number}.json" if number > 1 else f"{role}.json" for number in count(1))
    free = next(path for name in names if not (path := root / "calibration" / name).exists())
    return str(shutil.copyfile(file, free).relative_to(root))


def _find_cameras(
    root: Path, ask: Ask | None, show: Callable[[Pixels], None]
) -> Search[dict[str, str]]:
    named: dict[str, str] = {}
    if not (sources := devices.cameras()):
        yield "No USB camera found. Plug them in, or name them with --camera top=SOURCE."
    for number, source in enumerate(sources, start=1):
        try:
            pixels = devices.snapshot(source)
        except RobotdError as error:
            yield f"{source}: {error}"
            continue
        (root / (picture := f"calibration/camera-{number}.jpg")).write_bytes(encode(pixels))
        yield f"{source} sees this, saved as {picture}:"
        show(pixels)
        if not ask:
            yield f"To use it: robotd init --camera top={source} (or wrist=)"
            continue
        choices = [name for name in ("top", "wrist", "side", "front") if name not in named]
        if (name := ask("Which camera is this?", [*choices, "skip"], "")) != "skip":
            named[name] = source
    return named
