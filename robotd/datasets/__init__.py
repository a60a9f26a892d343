"""LeRobot datasets, read and written without LeRobot, whose import takes 5 s and 800 MB."""

CAMERA = "observation.images."
TOLERANCE_S = 1e-4  # LeRobot refuses a picture that is further than this from its row's time
