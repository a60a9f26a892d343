"""The state machine: a phase and a trigger go in, a phase comes out."""

from typing import Literal

from robotd.protocol.frames import Phase

Trigger = Literal[
    "start", "done", "failed", "finished", "lifted", "handover", "hot", "errand",
    "stop", "resume", "fault", "cleared", "cancel", "quit", "astray", "takeover", "grade",
]  # fmt: skip

IN_RUN: tuple[Phase, ...] = ("policy", "rescue", "human", "grading")
# A person may have their hands on the arm: only `resume` moves it again.
LATCHED: tuple[Phase, ...] = ("stopped", "fault", "operator")

_ENDS: dict[Trigger, Phase] = {"lifted": "reset", "failed": "reset", "cancel": "reset"}
TRANSITIONS: dict[Phase, dict[Trigger, Phase]] = {
    "idle": {"start": "loading", "errand": "errand", "takeover": "human"},
    "loading": {"done": "reset", "cancel": "idle"},
    "reset": {"done": "looking", "failed": "operator", "finished": "idle"},
    "looking": {
        "done": "policy",
        "handover": "rescue",
        "astray": "arranging",
        "failed": "operator",
        "cancel": "idle",
        "hot": "cooling",
    },
    "arranging": {"done": "reset", "failed": "reset", "cancel": "reset"},
    "cooling": {"cleared": "idle", "failed": "operator", "cancel": "idle"},
    "errand": {"done": "idle", "failed": "stopped"},
    "policy": _ENDS | {"handover": "rescue", "takeover": "human", "grade": "grading"},
    "rescue": _ENDS | {"takeover": "human"},
    "human": _ENDS | {"handover": "rescue", "grade": "grading", "done": "idle"},
    "grading": _ENDS | {"takeover": "human"},
    "operator": {"resume": "idle", "cancel": "stopped"},
    "stopped": {"resume": "idle"},
    "fault": {"resume": "idle", "cleared": "idle"},
    "parking": {"done": "off", "failed": "off", "fault": "off", "stop": "off", "quit": "off"},
}


def next_phase(phase: Phase, trigger: Trigger) -> Phase:
    if phase == "off":
        return phase
    if trigger in TRANSITIONS[phase]:
        return TRANSITIONS[phase][trigger]
    if trigger == "stop":
        return "stopped"
    if trigger == "quit":
        return "off" if phase in LATCHED else "parking"
    # A fault that passes must not undo a stop, or restart an arm that someone is attending to.
    if trigger == "fault" and phase not in LATCHED:
        return "fault"
    return phase
