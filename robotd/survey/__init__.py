"""`robotd calibrate`: the arm measures its own table, camera and tube."""
