"""A report in the terminal."""

from robotd.evaluation.report import Report, Row, Summary
from robotd.evaluation.wording import conclusion, rate
from robotd.stats.rates import Interval

HEADINGS = ("run", "policy", "outcome", "finished by", "seconds", "hover s", "score", "rescue s")
WORDS = 4  # the columns after these hold numbers
BAR = 40


def show_report(report: Report) -> None:
    rows = [HEADINGS, *map(_cells, report.runs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{{:{'<' if at < WORDS else '>'}{width}}}" for at, width in enumerate(widths)]
    heading, *lines = ("  ".join(formats).format(*row).rstrip() for row in rows)
    lines += ["", *(line for summary in report.policies for line in _summary(summary))]
    if report.policies[1:]:
        width = max(len(each.policy) for each in report.policies)
        lines += ["", f"{'':{width}}  {'0 %':{BAR - 5}}100 %"]
        lines += [
            f"{each.policy:{width}}  {_bar(each.successes / each.runs, each.success_interval)}"
            f"  {each.successes}/{each.runs}"
            for each in report.policies
            if each.runs
        ]
    lines += conclusion(report.comparison) if report.comparison else []
    lines += ["", *(line for run in report.runs for line in _remarks(run))]
    lines += [f"Left out: {reason}" for reason in report.left_out]
    lines += ["The policies' names are hidden until the session ends."] if report.blind else []
    loop = report.loop
    lines.append(
        f"Loop: {loop.rate_hz:.1f} Hz, {loop.flagged.get('late', 0)} of {loop.frames} ticks late, "
        f"longest interval {loop.worst_interval_ms:.0f} ms."
    )
    lines += ["These figures are from the twin, not a real arm."] if report.twin else []
    print(heading, "─" * len(heading), *lines, f"Recordings: {report.folder}/", sep="\n")


def _cells(run: Row) -> tuple[str, ...]:
    return (
        str(run.run),
        run.policy,
        run.outcome + "*" * bool(run.marks),
        run.finished_by or "nobody",
        f"{run.seconds:.1f}",
        f"{run.hover_s:.1f}",
        "" if run.score is None else f"{run.score:.2f}",
        "" if run.rescue_s is None else f"{run.rescue_s:.1f}",
    )


def _remarks(run: Row) -> list[str]:
    lines = [f"Run {run.run} was recovered after the daemon died."] if run.recovered else []
    if run.marks and (run.original or run.marks[-1].note):
        judged = f"; it was judged {run.original.outcome}" if run.original else ""
        note = "".join(each if each.isprintable() else " " for each in run.marks[-1].note)
        lines.append(f"* Run {run.run} is marked {run.marks[-1].verdict}{judged}. {note}".strip())
    return lines


def _bar(value: float, interval: Interval) -> str:
    low, at, high = (round(share * (BAR - 1)) for share in (interval[0], value, interval[1]))
    return "".join("●" if i == at else "━" if low <= i <= high else "·" for i in range(BAR))


def _summary(each: Summary) -> list[str]:
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in each.outcomes.items())
    kind = " (the expert alone)" if each.expert else " (scripted)" if each.scripted else ""
    success = rate(each.successes, each.runs, each.success_interval)
    lines = [
        f"{each.policy}{kind}: {outcomes}",
        f"  {'held' if each.expert else 'unaided':9}{success}",
    ]
    if each.rescues_tried:
        human = f", {each.by_human} by a person" if each.by_human else ""
        median = f", median {each.median_rescue_s:.1f} s" if each.median_rescue_s else ""
        rescued = rate(each.rescued, each.rescues_tried, each.rescue_interval)
        lines.append(f"  rescued  {rescued}{median}{human}")
    if each.stages:
        stages = (f"{name} {stage.count}/{stage.of}" for name, stage in each.stages.items())
        lines.append(f"  stages   {', '.join(stages)}")
    times = {"to success": each.median_success_s, "of hover": each.median_hover_s}
    if medians := [f"{seconds:.1f} s {what}" for what, seconds in times.items() if seconds]:
        lines.append(f"  median   {', '.join(medians)}")
    if each.stalls_without_close:
        stalls = f"{each.stalls_without_close} of {each.outcomes['stall']}"
        lines.append(f"  stalls   {stalls} without any command to close the jaws")
    return lines
