"""A report as one HTML page that needs no other file and runs no script."""

from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from math import ceil, floor, log10
from typing import get_args

import jinja2

from robotd import __version__
from robotd.evaluation import wording
from robotd.evaluation.history import Brief, history
from robotd.evaluation.report import Report
from robotd.evaluation.results import Results
from robotd.protocol.sessions import COUNTED, Outcome

MOST_SESSIONS = 12
MOMENTS = {"start": "Start", "verdict": "Verdict", "result": "End"}


@dataclass(frozen=True)
class Axis:
    """Round ticks that cover some values."""

    ticks: list[float]

    @classmethod
    def over(cls, values: Iterable[float], least_span: float = 1.0) -> "Axis":
        known = list(values) or [0.0]
        low, high = min(known), max(*known, min(known) + least_span)
        power = 10.0 ** floor(log10((high - low) / 5))
        step = next(each * power for each in (1, 2, 5, 10) if each * power >= (high - low) / 5)
        return cls([round(n * step, 6) for n in range(floor(low / step), ceil(high / step) + 1)])

    def at(self, value: float) -> float:
        """In per cent of its length."""
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


def page(report: Report, results: Results) -> str:
    """`results` must have been read with their pictures."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("robotd.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(Axis=Axis, wording=wording, MOMENTS=MOMENTS)
    templates.globals.update(COUNTED=COUNTED, OUTCOMES=get_args(Outcome))
    templates.filters["base64"] = lambda data: b64encode(data).decode()
    templates.filters["date"] = lambda t: datetime.fromtimestamp(t).strftime("%Y-%m-%d %H:%M")
    table = results.runs[0].header.table if results.runs else None
    return templates.get_template("report.html").render(
        report=report,
        spec=results.spec,
        table=table,
        pictures=[run.pictures for run in results.runs],
        versions=_versions(results),
        version=__version__,
    )


def _versions(results: Results) -> list[Brief]:
    """This session among the latest others of the same task, on the same kind of arm."""
    if not results.runs:
        return []
    this, folder = Brief.of(results), results.folder.absolute()
    others = history(folder.parent, but=folder.name)
    alike = [each for each in others if (each.twin, each.stages) == (this.twin, this.stages)]
    return sorted([*alike[1 - MOST_SESSIONS :], this], key=lambda brief: brief.started)
