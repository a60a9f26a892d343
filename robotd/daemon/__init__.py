"""The control process: wiring, pacing, sockets and its main loop."""
