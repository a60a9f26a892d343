"""Which faults have been injected into the twin and still last."""

import numpy as np

from robotd.protocol.injections import Injection, Kind

HIT_SHARE = 0.3  # of the replies, while they are being lost, garbled or delayed


class Faults:
    def __init__(self, seed: int = 0) -> None:
        self.t = 0.0
        self._until: dict[tuple[Kind, str], float] = {}
        self._rng = np.random.default_rng(seed)

    def __bool__(self) -> bool:
        return bool(self._until)

    def inject(self, injection: Injection) -> None:
        self._until = self._until | {(injection.kind, injection.target): self.t + injection.seconds}

    def advance_to(self, t: float) -> None:
        self.t, self._until = t, {key: end for key, end in self._until.items() if end > t}

    def on(self, kind: Kind, target: str = "") -> bool:
        return (kind, target) in self._until

    def hits(self, kind: Kind) -> bool:
        return self.on(kind) and self._rng.random() < HIT_SHARE

    def spoil(self, replies: bytes) -> bytes:
        if not replies or self.hits("lost"):
            return b""
        if self.hits("garbled"):
            spoiled = bytearray(replies)
            for index in self._rng.integers(len(spoiled), size=3):
                spoiled[index] = self._rng.integers(256)
            return bytes(spoiled)
        return replies
