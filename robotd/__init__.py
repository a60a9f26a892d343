"""Unattended policy evaluation and DAgger corrections for the SO-101 arm."""

__version__ = "0.3.0"
