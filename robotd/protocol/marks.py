"""What the operator's marks make of a run's result."""

from robotd.errors import RobotdError
from robotd.protocol.sessions import FAILURES, VERDICTS, Mark, Original, RunResult, score, word


def understood(verdict: str, stages: list[str]) -> str:
    """One of `VERDICTS` or `stages`. A stage may be given by its number; the last is success."""
    numbered = {str(number): stage for number, stage in enumerate(["none", *stages])}
    known = numbered | {word(each): each for each in (*VERDICTS, *stages)}
    if (found := known.get(word(verdict))) is None:
        valid = ", ".join([*VERDICTS, *stages])
        raise RobotdError(
            f"{verdict!r:.60} is no verdict and no stage of this run. Valid: {valid}."
        )
    return "success" if [found] == stages[-1:] else found


def marked(result: RunResult, mark: Mark) -> RunResult:
    stages = list(result.stages)
    verdict, outcome, by = understood(mark.verdict, stages), result.outcome, result.finished_by
    reached = sum(result.stages.values())
    if verdict == "success":
        outcome, reached = "success", len(stages)
        by = "expert" if result.tries and not result.seconds else "policy"
    elif verdict == "void":
        outcome, by = "aborted", None
    elif verdict in ("rescued", "unrescued"):
        if outcome not in FAILURES or not (result.tries or result.corrected):
            raise RobotdError(f"Nobody tried to rescue run {result.run}, or it is no failure.")
        by = None if verdict == "unrescued" else "human" if result.corrected else "expert"
    else:
        by = None if outcome == "success" else by
        usual = outcome if outcome in FAILURES else "failure"
        outcome = next((kind for kind in FAILURES if kind == verdict), usual)
        named = ["none", *stages]
        reached = named.index(verdict) if verdict in named else min(reached, len(stages) - 1)
    judged = Original(outcome=result.outcome, finished_by=result.finished_by)
    changes = {
        "outcome": outcome,
        "finished_by": by,
        "score": score(result.seconds, result.hover_s) if by == "policy" else None,
        "stages": {stage: index < reached for index, stage in enumerate(stages)},
        "marks": [*result.marks, mark],
        "original": result.original if result.marks else judged,
    }
    return result.model_copy(update=changes)
