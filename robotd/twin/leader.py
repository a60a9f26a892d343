"""A second bus: the six limp servos of a leader arm, moved by setting their positions."""

from robotd.arm import Pose
from robotd.arm import registers as reg
from robotd.arm.calibration import Calibration
from robotd.twin.faults import Faults
from robotd.twin.servo import Servo
from robotd.twin.wire import Wire


class LeaderArm:
    def __init__(self, calibration: Calibration) -> None:
        self.calibration, self.faults = calibration, Faults()
        self.servos = [Servo(servo) for servo in calibration.servos]
        self.wire = Wire(self.servos, self.faults)

    def move_to(self, pose: Pose) -> None:
        for servo, ticks in zip(self.servos, self.calibration.to_ticks(pose), strict=True):
            servo[reg.POSITION] = ticks
