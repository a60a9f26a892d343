"""The inference worker, and the control process's link to it. Only the worker imports torch."""
