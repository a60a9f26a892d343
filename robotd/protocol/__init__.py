"""What crosses a process boundary. Light to import: no numpy, OpenCV or torch."""

TICK_HZ = 30
TICK_S = 1 / TICK_HZ
JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
