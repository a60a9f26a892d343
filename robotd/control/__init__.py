"""The tick and its decisions. Time and readings come in as arguments."""
