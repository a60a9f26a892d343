"""ZeroMQ sockets as robotd uses them."""

import zmq

# Encryption and strangers' handshakes get an I/O thread of their own, apart from the cameras'.
LOCAL_THREAD, NETWORK_THREAD = 0b01, 0b10


def context() -> zmq.Context[zmq.Socket[bytes]]:
    return zmq.Context.instance(io_threads=2)


def open_socket(kind: int) -> zmq.Socket[bytes]:
    """One that drops what it has not sent when it is closed, so closing never waits."""
    socket: zmq.Socket[bytes] = context().socket(kind)
    socket.linger, socket.affinity = 0, LOCAL_THREAD
    return socket
