"""What can go wrong with the rig, how much it matters, and what the operator is told."""

from dataclasses import dataclass

from robotd.protocol import TICK_HZ

PASSING_S = 45.0  # a fault that lasts longer waits for the operator
BRIEF_S = 5.0  # during a longer one someone may have come to see to it, and needs time to step back
CALM_AFTER_BRIEF_S, CALM_AFTER_LONG_S = 1.0, 5.0


@dataclass(frozen=True)
class Fault:
    sentence: str
    latches: bool = False  # it needs `resume` however soon it is over


@dataclass(frozen=True)
class Rule:
    after_ticks: int
    latches: bool
    sentence: str


# For one servo; the first that applies is reported.
RULES = {
    "current": Rule(1, True, "{} drew too much current. Check that it moves freely."),
    "limp": Rule(1, True, "{} has lost torque. Check the power supply."),
    "wrapped": Rule(
        1,
        True,
        "{} has turned past the point where its position wraps from 4095 to 0. Support the arm, "
        "cut its power and turn the joint back by hand.",
    ),
    "foreign": Rule(
        1, True, "{} has a goal that robotd did not send. End any other program on the arm's port."
    ),
    "blocked": Rule(30, True, "{} is blocked and has stopped pushing. Free it."),
    "overload": Rule(2, True, "{} is overloaded and has stopped pushing. Free it."),
    "heat": Rule(2, True, "{} is overheated. Let it cool."),
    "angle_sensor": Rule(2, True, "{} reports a fault in its angle sensor. Check or replace it."),
    "voltage": Rule(15, False, "{} reports a wrong voltage. Check the power supply."),
    "hot": Rule(30 * 60 * TICK_HZ, True, "{} has not cooled in 30 minutes. Cut the arm's power."),
}
LEAPING = "The arm's readings leap about. Check the servos' cables."
HELD_UP = "This computer held the control loop up for {:.1f} s. Close other programs."
STALE = "Camera {} sends no new pictures{}. Check its cable and its source in robotd.toml."
SLOW = "Camera {} sends only {} pictures a second. Give it more light, or a USB port of its own."


class Outage:
    """From a fault's beginning until it has passed or latched."""

    def __init__(self, t: float) -> None:
        self._since_t = self._seen_t = t
        self.latched = self.passed = False

    def observe(self, t: float, fault: Fault | None) -> None:
        if fault:
            self._seen_t = t
            self.latched = fault.latches or t - self._since_t > PASSING_S
        brief = self._seen_t - self._since_t < BRIEF_S
        self.passed = t - self._seen_t >= (CALM_AFTER_BRIEF_S if brief else CALM_AFTER_LONG_S)
