"""The statistics of success rates. It knows nothing of robots."""
