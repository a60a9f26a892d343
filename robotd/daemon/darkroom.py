"""In lockstep, drawing the recorded pictures is half the work. A second core does it meanwhile."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from robotd.control.journal import Sink
from robotd.protocol.frames import Event, Frame, RunHeader
from robotd.vision.pictures import Picture

BEHIND = 120  # frames; enough to even out the finder, which is busy for seconds and then idle


class Darkroom:
    """A sink that hands everything on in order, each frame once its pictures are drawn."""

    def __init__(self, sink: Sink, at_close: Callable[[], None]) -> None:
        """`at_close` is called in the thread that drew."""
        self._sink, self._at_close = sink, at_close
        self._thread = ThreadPoolExecutor(1)
        self._line: deque[tuple[Future[object], Callable[[], None]]] = deque()

    def begin(self, header: RunHeader) -> None:
        self._queue(partial(self._sink.begin, header))

    def frame(self, frame: Frame, pictures: Sequence[Picture]) -> None:
        self._queue(partial(self._sink.frame, frame, pictures), pictures)

    def event(self, event: Event) -> None:
        self._queue(partial(self._sink.event, event))

    def end(self) -> None:
        """At once, because the session now counts the run as recorded."""
        self._hand_on(0)
        self._sink.end()

    def poll(self) -> str | None:
        self._hand_on(BEHIND)
        return self._sink.poll()

    def close(self) -> None:
        self._hand_on(0)
        self._thread.submit(self._at_close)
        self._thread.shutdown()

    def _queue(self, call: Callable[[], None], pictures: Sequence[Picture] = ()) -> None:
        self._line.append((self._thread.submit(lambda: [each.jpeg for each in pictures]), call))

    def _hand_on(self, leave: int) -> None:
        while self._line and (len(self._line) > leave or self._line[0][0].done()):
            # Instead of waiting for the oldest, this thread takes on the next: handing on draws.
            drawn, call = self._line.popleft()
            if not drawn.done() and self._line:
                self._line[0][0].cancel()
            if not drawn.cancel():
                drawn.result()
            call()
