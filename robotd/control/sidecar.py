"""Work that the tick hands off and collects later: in a thread, or at once for lockstep."""

import threading
from collections import deque
from collections.abc import Callable


class Sidecar[In, Out]:
    """Does the work on submission. The result is still collected on a later tick."""

    def __init__(self, work: Callable[[In], Out], backlog: int) -> None:
        self._work = work
        self._results: deque[Out] = deque()

    def submit(self, item: In) -> None:
        self._results.append(self._work(item))

    def results(self) -> list[Out]:
        return [self._results.popleft() for _ in range(len(self._results))]


class ThreadSidecar[In, Out](Sidecar[In, Out]):
    def __init__(self, work: Callable[[In], Out], backlog: int) -> None:
        super().__init__(work, backlog)
        self._inbox: deque[In] = deque(maxlen=backlog)  # when full, the oldest item is dropped
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(self, item: In) -> None:
        if not self._thread.is_alive():
            raise RuntimeError(f"{self._work.__qualname__} has failed; see the traceback above")
        self._inbox.append(item)
        self._wake.set()

    def _serve(self) -> None:
        while self._wake.wait():
            self._wake.clear()
            while self._inbox:
                super().submit(self._inbox.popleft())
