"""What LeRobot calls things, in checkpoints and datasets alike."""

from robotd.protocol import JOINTS

STATE, ACTION = "observation.state", "action"
JOINT_NAMES = tuple(f"{joint}.pos" for joint in JOINTS)
ROBOT_TYPE = "so_follower"
TUBE_TASK = "pick up the tube"  # for data and policies that name no task
