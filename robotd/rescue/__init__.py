"""The expert: it finishes the grasp, then lays the tube out for the next run."""
