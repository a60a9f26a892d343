"""Setting a rig up: finding its devices, describing its policies, and checking all of it."""
