"""A report in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from robotd.evaluation.report import Report, Summary


def show_report(report: Report, as_json: bool) -> None:
    if as_json:
        print(report.model_dump_json())
        return
    console = Console(markup=False, highlight=False, emoji=False)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for heading in ("run", "policy", "outcome", "finished by"):
        table.add_column(heading, overflow="fold", no_wrap=heading != "policy")
    for heading in ("seconds", "hover s", "score", "rescue s"):
        table.add_column(heading, justify="right")
    for run in report.runs:
        table.add_row(
            str(run.run),
            run.policy,
            run.outcome,
            run.finished_by or "nobody",
            f"{run.seconds:.1f}",
            f"{run.hover_s:.1f}",
            "" if run.score is None else f"{run.score:.2f}",
            "" if run.rescue_s is None else f"{run.rescue_s:.1f}",
        )
    console.print(table)
    lines = [line for summary in report.policies for line in _summary(summary)]
    lines += [
        f"Run {run.run} was recovered after the daemon died."
        for run in report.runs
        if run.recovered
    ]
    lines += [f"Left out: {reason}" for reason in report.left_out]
    lines += ["These figures are from the twin, not a real arm."] if report.twin else []
    print("", *lines, f"Recordings: {report.folder}/", sep="\n")


def _summary(summary: Summary) -> list[str]:
    low, high = summary.success_interval
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in summary.outcomes.items())
    lines = [
        f"{summary.policy}{' (scripted)' if summary.scripted else ''}: {outcomes}",
        f"  unaided  {summary.successes}/{summary.runs}, 95 % interval {low:.0%} to {high:.0%}",
    ]
    if summary.rescues_tried:
        median = f", median {summary.median_rescue_s:.1f} s" if summary.rescued else ""
        lines.append(f"  rescued  {summary.rescued}/{summary.rescues_tried}{median}")
    return lines
