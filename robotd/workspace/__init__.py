"""The files that users keep: robotd.toml, policies/, skills/ and calibration/."""
