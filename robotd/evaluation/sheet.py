"""A report's runs as CSV."""

import csv
import io
from datetime import UTC, datetime

from robotd.evaluation.report import Report, Row

PLAIN = (
    "run", "round", "policy", "outcome", "finished_by", "seconds", "hover_s", "score", "waited_s",
    "rescue_s", "tries", "closed", "corrected", "interrupted", "recovered", "scripted", "twin",
    "brightness", "warmth", "frames", "p99_interval_ms", "worst_interval_ms", "reason",
)  # fmt: skip
MORE = (
    "started",
    "stage",
    "tube_x_m",
    "tube_y_m",
    "tube_deg",
    "original_outcome",
    "marks",
    "notes",
)


def sheet(report: Report) -> str:
    csv.writer(text := io.StringIO()).writerows([PLAIN + MORE, *map(_cells, report.runs)])
    return text.getvalue()


def _cells(run: Row) -> list[object]:
    cells = [
        *(getattr(run, name) for name in PLAIN),
        datetime.fromtimestamp(run.started, UTC).isoformat(timespec="seconds"),
        next((stage for stage in reversed(run.stages) if run.stages[stage]), None),
        *([round(value, 4) for value in run.tube] if run.tube else [None] * 3),
        run.original and run.original.outcome,
        "; ".join(mark.verdict for mark in run.marks),
        "; ".join(mark.note for mark in run.marks if mark.note),
    ]
    return [f"'{cell}" if _is_formula(cell) else cell for cell in cells]


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
