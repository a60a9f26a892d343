"""Recorded runs, judged again and shown."""
