import os
import signal
from pathlib import Path

import pytest
from mcap.reader import make_reader

from benchmarks.rescue import Bench
from robotd.daemon.access import Access
from robotd.daemon.outlet import Outlet
from robotd.errors import RobotdError
from robotd.evaluation.report import build_report
from robotd.evaluation.results import Results
from robotd.recording.folders import find_session
from robotd.recording.reader import read_events, read_frames, read_result
from robotd.recording.writer import RunWriter
from robotd.workspace.config import Workspace
from tests.conftest import eventually

RUN = "sessions/bench/run-001.mcap"


@pytest.fixture
def recording(tmp_path, stack):
    """A lockstep run with the real recorder process, and some of it already on the disk."""
    outlet = Outlet(Access(Workspace(tmp_path), stack), Workspace(tmp_path))
    bench = Bench(1, stack, sink=outlet)
    bench.start()
    bench.until(lambda: bench.supervisor.phase == "policy")
    for _ in range(3):
        for _ in range(10):
            bench.tick()
        eventually(lambda: not outlet.poll() and not outlet.recorder.unsaved)
    return bench, outlet


def pictures(path, camera):
    with path.open("rb") as file:
        return sum(1 for _ in make_reader(file, validate_crcs=True).iter_messages([camera]))


def test_a_report_leaves_the_open_run_of_a_living_daemon_alone(tmp_path, recording):
    os.kill(recording[1].recorder._process.pid, signal.SIGKILL)
    assert (
        "still being written" in Results.read(find_session(tmp_path, "sessions/bench")).left_out[0]
    )
    recording[1].close()


def test_killing_the_recorder_loses_no_frame(tmp_path, recording):
    bench, outlet = recording
    for tick in range(60):
        if tick == 20:
            os.kill(outlet.recorder._process.pid, signal.SIGKILL)
        last = bench.tick()
    outlet.close()
    seqs = [frame.seq for frame in read_frames(tmp_path / RUN)]
    assert seqs == list(range(last.seq - 90, last.seq + 1))
    assert pictures(tmp_path / RUN, "/camera/top") == len(seqs)


@pytest.mark.parametrize("lost_bytes", [0, 1, 100_000])
def test_a_file_that_was_cut_off_is_recovered_and_counts_for_nobody(
    tmp_path, recording, lost_bytes
):
    data = (tmp_path / f"{RUN}.part").read_bytes()
    recording[1].close()
    (path := tmp_path / "cut" / "run-001.mcap").parent.mkdir()
    Path(f"{path}.part").write_bytes(data[: len(data) - lost_bytes])
    assert "run-001" in Results.read(path.parent).left_out[0]
    RunWriter(path).finish()
    assert 21 <= len(list(read_frames(path))) == pictures(path, "/camera/wrist") <= 31
    assert read_result(path).outcome == "aborted"
    assert Path(f"{path}.damaged").exists() == (lost_bytes > 1)
    assert build_report(Results.read(path.parent)).policies[0].runs == 0


def test_a_disk_that_cannot_be_written_stops_the_session_and_nothing_is_lost(tmp_path, stack):
    outlet = Outlet(Access(Workspace(tmp_path), stack), Workspace(tmp_path))
    (blocker := tmp_path / "sessions/bench").write_text("a file where the folder should be")
    bench = Bench(1, stack, sink=outlet)
    bench.start()
    bench.until(lambda: bench.supervisor.phase == "policy")
    assert "cannot be saved" in eventually(outlet.poll)
    assert bench.tick().phase == "fault"
    blocker.unlink()
    outlet.close()
    assert read_result(tmp_path / RUN).outcome == "fault"
    assert "result" in [event.kind for event in read_events(tmp_path / RUN)]


@pytest.mark.parametrize("content", [b"", b"junk" * 99, b"\x89MCAP0\r\n" + b"\xff" * 99])
def test_a_damaged_run_is_named(tmp_path, content):
    (path := tmp_path / "run-001.mcap").write_bytes(content)
    with pytest.raises(RobotdError, match=r"run-001\.mcap is not a whole"):
        read_result(path)


def test_a_run_in_format_1_still_opens():
    path = Path(__file__).parent / "data" / "format-1.mcap"
    assert (read_result(path).policy, read_result(path).outcome) == ("practice", "aborted")
    assert [frame.driver for frame in read_frames(path)] == ["policy"] * 2
