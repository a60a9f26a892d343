"""From recorded runs to results."""
