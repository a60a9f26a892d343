"""Which rounds of a session each policy has behind it, and whether that settles the session."""

from collections.abc import Iterable, Mapping

from robotd.protocol.sessions import COUNTED, RunResult, SessionSpec
from robotd.stats.sequential import strongest

OPEN = "-"


class Tally:
    def __init__(
        self, spec: SessionSpec, earlier: Mapping[str, str], results: Iterable[RunResult] = ()
    ) -> None:
        self._spec = spec
        self.record = {
            policy.name: earlier.get(policy.name, "").ljust(spec.runs, OPEN)[: spec.runs]
            for policy in spec.policies
        }
        self.enter(results)

    def enter(self, results: Iterable[RunResult]) -> None:
        """The first counted run of a policy in a round is the one that stands."""
        for result in results:
            row = self.record.get(result.policy, "")
            at = result.round - 1 if result.round else row.find(OPEN)
            if result.outcome in COUNTED and at >= 0 and row[at : at + 1] == OPEN:
                cell = str(int(result.outcome == "success"))
                self.record[result.policy] = row[:at] + cell + row[at + 1 :]
        rows, bar = self.record.values(), self._spec.stop_at
        self.round = min((row + OPEN).index(OPEN) for row in rows)  # the first open one, from 0
        self.counted = sum(len(row) - row.count(OPEN) for row in rows)
        self.decided = bool(bar and strongest(self._pairs()) >= bar)
        self.complete = self.decided or self.round >= self._spec.runs

    def owes(self, policy: str) -> bool:
        return self.record[policy][self.round] == OPEN

    def _pairs(self) -> list[tuple[bool, bool]]:
        cells = zip(*self.record.values(), strict=True)
        return [(a == "1", b == "1") for a, b in cells if OPEN not in (a, b)]
