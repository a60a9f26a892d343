"""What the injected faults do to the twin's servos and joints."""

from math import radians

import mujoco

from robotd.arm import PAN, ROLL
from robotd.arm import registers as reg
from robotd.arm.registers import Alarm
from robotd.protocol import JOINTS
from robotd.twin.faults import Faults
from robotd.twin.servo import Servo

HOT_C, OVERHEATED_C, RECOVERED_C = 64.0, 75.0, 45.0
PAST_THE_WRAP_RAD, TWIST_RAD_S = radians(183), radians(240)
BUMP_M = 0.012


class Mishaps:
    def __init__(
        self, faults: Faults, servos: list[Servo], model: mujoco.MjModel, data: mujoco.MjData
    ) -> None:
        self._faults, self._servos, self._model, self._data = faults, servos, model, data
        self._damping = [float(model.joint(name).damping[0]) for name in JOINTS]
        self._camera_y_m = float(model.camera("top").pos[1])
        self._heated: set[str] = set()
        self._lingering = self._twisted = False

    def apply(self, dt_s: float) -> None:
        if not (self._faults or self._lingering):
            return
        self._lingering, on = bool(self._faults), self._faults.on
        for name, servo, damping in zip(JOINTS, self._servos, self._damping, strict=True):
            servo.supply(not on("power_cut"))
            servo.deaf = on("dead", name) or on("silence")
            self._model.joint(name).damping = 1e4 if on("blocked", name) else damping
            servo.forced = Alarm(
                Alarm.OVERLOAD * on("overload", name)
                + Alarm.VOLTAGE * on("voltage", name)
                + Alarm.CURRENT * on("current", name)
            )
            if on("heat", name) or on("hot", name):
                servo.temperature_c = OVERHEATED_C if on("heat", name) else HOT_C
                self._heated.add(name)
            elif name in self._heated:
                servo.temperature_c = RECOVERED_C
                self._heated.remove(name)
        if on("intruder"):  # it holds the arm a little to one side
            pan = self._servos[PAN]
            goal = (pan[reg.MIN_POSITION] + pan[reg.MAX_POSITION]) // 2 + 77
            pan.write(reg.GOAL.address, reg.GOAL.encode(goal))
        self._model.camera("top").pos[1] = self._camera_y_m + BUMP_M * on("camera_moved")
        self._twist(dt_s)

    def _twist(self, dt_s: float) -> None:
        """A hand turns the wrist past its wrap and lets go. In a power cut it turns it back."""
        joint, shaft = self._model.joint(JOINTS[ROLL]), self._data.joint(JOINTS[ROLL])
        middle = joint.range.mean()
        if self._faults.on("wrap") and not self._twisted:
            joint.limited, shaft.qvel = False, 0
            shaft.qpos += TWIST_RAD_S * dt_s
            joint.damping = 1e4
            if shaft.qpos[0] > middle + PAST_THE_WRAP_RAD:
                self._twisted = True
        elif self._faults.on("power_cut") and not joint.limited[0]:
            joint.limited, shaft.qpos, shaft.qvel, self._twisted = True, middle, 0, False
