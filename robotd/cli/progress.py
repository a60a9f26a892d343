"""Starts a session and shows it live, on standard error."""

import time

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from robotd.cli.keys import Keyboard, key_help, keyboard, obey
from robotd.cli.plan import Plan
from robotd.client import Client
from robotd.errors import RobotdError
from robotd.protocol.commands import Command, Status
from robotd.protocol.sessions import RunResult, SessionSpec

DOING = {
    "loading": "loading and warming up; a new SmolVLA is compiled first",
    "reset": "resetting",
    "looking": "looking for the tube",
    "rescue": "the expert is driving",
    "arranging": "laying the tube out",
    "human": "you are driving",
}
MODES = {
    "overlap": "Chunks overlap and blend.",
    "sequential": "Inference is too slow to overlap: the arm holds while the policy thinks.",
}
POLL_S = 0.2


def follow(client: Client, plan: Plan) -> str | None:
    """Returns why the session ended early, if it did."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    spec = plan.spec
    status = client.send(Command(op="eval", session=spec, progress=plan.progress))
    assert status.session
    done = status.session.counted
    again = f", continued after {done} counted runs" if plan.progress.last_run else ""
    console.print(f"Session {spec.name}, on {'the twin' if status.twin else 'the arm'}{again}.")
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    doing = TextColumn("{task.description}", markup=False)
    bar = Progress(
        *columns,
        doing,
        console=console,
        transient=True,
        auto_refresh=False,
        disable=not console.is_terminal,
    )
    with bar, keyboard() as keys:
        if keys.listening:
            console.print(key_help(status))
        try:
            return _follow(client, spec, bar, keys)
        except KeyboardInterrupt:
            client.cancel()
            console.print("Cancelled. The arm puts down what it holds; Ctrl-C again stops it.")
        try:
            return _follow(client, spec, bar, keys, quiet=True)
        except KeyboardInterrupt:
            client.stop()
            return "The session was cancelled and the arm stopped."


def _follow(
    client: Client, spec: SessionSpec, bar: Progress, keys: Keyboard, quiet: bool = False
) -> str | None:
    task = bar.task_ids[0] if quiet and bar.task_ids else bar.add_task("", total=None)
    shown, said, mode = 0, "", None
    while True:
        try:
            status = client.send(Command(op="status", results_from=None if quiet else shown))
        except RobotdError:
            if client.running():
                raise
            return "The daemon has ended."
        if not (session := status.session) or session.name != spec.name:
            return "The daemon has restarted, or gone on to another session."
        if session.chunk_mode and not mode and not quiet:
            bar.console.print(*session.engines, MODES[mode := session.chunk_mode], sep="\n")
        for result in session.results:
            bar.console.print(_line(result))
        shown += len(session.results)
        if (advice := _advice(status, keys.listening) if session.active else "") not in ("", said):
            bar.console.print(advice)
        said = advice
        if not (session.active or session.results):
            if session.assists and status.twin:
                bar.console.print(f"The twin had to put the tube back {session.assists} times.")
            if session.decided:
                bar.console.print("The difference is clear, so the session stops early.")
            return _wait_until_saved(client, status) or session.error
        bar.update(
            task, completed=session.counted, total=session.planned, description=_doing(status)
        )
        bar.refresh()
        try:
            answer = obey(keys.pressed(POLL_S), client, status)
        except RobotdError as error:
            answer = str(error)
        if answer:
            bar.console.print(answer)


def _wait_until_saved(client: Client, status: Status) -> str | None:
    for _ in range(300):
        if not status.unsaved:
            return None
        time.sleep(0.05)
        status = client.status()
    return f"The last run is not saved yet. {status.message}"


def _advice(status: Status, at_keys: bool) -> str:
    if status.needs_resume:
        how = "press Enter" if at_keys else "run `robotd resume`"
        return f"{status.message} To go on, stand clear and {how}."
    if status.phase == "fault":
        return f"{status.message} Keep clear: if this passes, the arm goes on by itself."
    if status.phase == "grading":
        return f"{status.message} {key_help(status) if at_keys else 'Run `robotd mark STAGE`.'}"
    if status.phase == "human":
        return f"{status.message} Bring the leader to the arm's pose, and it follows."
    if status.phase == "cooling":
        return status.message
    return ""


def _doing(status: Status) -> str:
    if status.phase == "policy" and status.session:
        who = "a policy" if status.session.blind else status.session.policy
        return f"{who} is driving, still for {status.still_s:.1f} s"
    return DOING.get(status.phase, status.phase)


def _line(result: RunResult) -> str:
    policy = result.policy + (" (scripted)" if result.scripted else "")
    line = f"run {result.run}: {policy}: {result.outcome}"
    line += f" after {result.seconds:.1f} s" if result.seconds else ""
    if result.rescue_s is not None:
        line += (
            f", {'lifted' if result.outcome == 'success' else 'rescued'} in {result.rescue_s:.1f} s"
        )
    return f"{line}. {result.reason}".strip()
