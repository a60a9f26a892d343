"""Recordings: the recorder process, the link that feeds it, and the run files it writes."""

from pathlib import Path

FORMAT = "1"
UNFINISHED = ".part"
DAMAGED = ".damaged"
CAMERA_TOPIC = "/camera/"


def run_file(session: Path, number: int) -> Path:
    return session / f"run-{number:03}.mcap"
