"""robotd beside stock LeRobot, in one run."""
