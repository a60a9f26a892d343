"""What the operator may do to a run: take it over, hand it back, give or correct its verdict."""

from robotd.control.arm_link import ArmLink
from robotd.control.machine import IN_RUN, next_phase
from robotd.control.supervisor import Supervisor
from robotd.errors import RobotdError
from robotd.protocol.marks import marked, understood
from robotd.protocol.sessions import FAILURES, Mark

# Someone who watches a helper lift the tube cannot see when the judge ends the run.
REACTION_S = 3.0


def take_over(supervisor: Supervisor, arm: ArmLink) -> None:
    phase, leader, session = supervisor.phase, supervisor.leader, supervisor.session
    if phase == "human":
        return
    if not leader:
        raise RobotdError("robotd.toml names no [leader]. Plug one in and run `robotd init`.")
    if leader.pose() is None:
        raise RobotdError(leader.problem or "The leader arm does not answer. Check its cable.")
    supervisor.require_unlatched()
    if next_phase(phase, "takeover") != "human" or (phase == "idle" and session and session.active):
        raise RobotdError("The arm is between runs or on an errand. Take over during a run.")
    arm.reattach()
    supervisor.fire("takeover", "The operator took over.")


def hand_back(supervisor: Supervisor) -> None:
    """To the expert, unless that has had its go."""
    run, session = supervisor.run, supervisor.session
    if supervisor.phase != "human":
        raise RobotdError("Nobody has taken over.")
    if not (run and session):
        supervisor.fire("done")
    elif session.spec.stages:
        run.finished_by = "human" if run.corrected else None
        supervisor.end_turn(failed=True)
    else:
        supervisor.fire("handover" if session.spec.rescue and not run.tries else "failed")


def mark(supervisor: Supervisor, number: int | None, given: Mark) -> int | None:
    """Returns the run's number if its result is out, and so the mark must be stored beside it."""
    session, run = supervisor.session, supervisor.run if supervisor.phase in IN_RUN else None
    latest = run.number if run else session.next_run - 1 if session else 0
    number = latest if number is None else number
    if not session or not session.first_run <= number <= latest:
        raise RobotdError(
            "This daemon has made no such run. Use `robotd mark VERDICT SESSION/RUN`."
        )
    verdict = understood(given.verdict, session.stages)
    given = given.model_copy(update={"verdict": verdict, "blind": session.blind})
    if not run or number != run.number:
        just_ended = number == latest and supervisor.run and supervisor.phase_s < REACTION_S
        result = session.results[number - session.first_run]
        if (
            verdict == "success"
            and just_ended
            and result.outcome in FAILURES
            and result.finished_by
        ):
            given = given.model_copy(update={"verdict": "rescued"})
        session.correct(number, given)
        return number
    if verdict == "success" and (run.corrected or (run.tries and not run.policy.expert)):
        given = given.model_copy(update={"verdict": "rescued"})  # it is the helper's success
    marked(run.result("aborted", False), given)  # refuses what makes no sense
    run.marks.append(given)
    if verdict in ("success", "void", "rescued", "unrescued"):
        supervisor.end_turn(failed=False)
    elif supervisor.phase in ("policy", "grading"):
        supervisor.end_turn(failed=True)
    else:
        supervisor.note_verdict()
    return None
