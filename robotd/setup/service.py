"""`robotd service`: the systemd and udev files, fitted to this installation and workspace."""

import re
import sysconfig
from pathlib import Path

from robotd.errors import RobotdError
from robotd.workspace.files import write

FILES = Path(__file__).with_name("systemd")


def export(folder: Path, workspace: Path) -> list[Path]:
    """Writes all of them or none, and never over a file that someone has changed."""
    programs = _literal(Path(sysconfig.get_path("scripts")))
    texts = {}
    for file in sorted(FILES.iterdir()):
        text = file.read_text("utf-8")
        text = re.sub(r"PATH=[^:]+", lambda _: f"PATH={programs}", text)
        if "%h/robotd" in text:
            text = text.replace("=%h/robotd\n", f"={_literal(workspace)}\n")
        if (path := folder / file.name).exists() and path.read_bytes() != text.encode():
            raise RobotdError(f"{path} exists with other content. Choose another folder.")
        texts[path] = text
    for path, text in texts.items():
        write(path, text)
    return list(texts)


def _literal(path: Path) -> str:
    if not str(path).isprintable() or set(str(path)) & set(':"\\'):
        raise RobotdError(f"A unit cannot name {path!r}. Use a folder without : or quotes.")
    return str(path).replace("%", "%%")
