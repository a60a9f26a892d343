"""Cameras, and finding the tube in the overhead picture."""
