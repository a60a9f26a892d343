"""An example of a rescue skill. To use it, put `skill = "regrip"` at the top of rescue.toml.

A tube that lies askew between the jaws straightens as they close. This skill then lets go and
closes again, so that it squeezes a tube that has settled. Each further try aims nearer the middle.
"""

from robotd.arm import GRIPPER
from robotd.motion.script import GiveUp
from robotd.rescue.skill import Rescue

LET_GO = 6.0  # gripper units


class Skill(Rescue):
    def run(self):
        while self.tries < self.now.settings.grip.tries:
            if self.now.holding and not self.tries:  # the policy got this far
                self.begin_try()
                yield from self.lift()
                continue
            if self.tries or not self.now.tube:
                yield from self.look_again()
            self.begin_try()
            if (yield from self.grasp(aim=self.now.settings.grip.aim / self.tries)):
                self.note("regrip", gripper=self.now.state[GRIPPER])
                yield from self.move_jaws(self.now.state[GRIPPER] + LET_GO)
                if (yield from self.close()):
                    yield from self.lift()
        raise GiveUp("The regrip missed on every try.")
