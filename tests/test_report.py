"""Reports, comparisons and marks on finished sessions."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest
from mcap.reader import make_reader

from benchmarks.generated import evaluation, success
from robotd.client import Client, RobotdError
from robotd.datasets.curation import unfit
from robotd.evaluation.compare import compare
from robotd.evaluation.history import history
from robotd.evaluation.page import page
from robotd.evaluation.report import build_report
from robotd.evaluation.results import Results
from robotd.evaluation.sides import find_sides
from robotd.protocol.frames import PolicyInfo, Training
from robotd.protocol.settings import Settings
from robotd.recording.reader import read_frames, read_result
from robotd.recording.resume import read_progress
from robotd.stats.sequential import bar
from tests.conftest import robotd

WINS = {"v6": "1111111100", "v4": "1000000010"}


@pytest.fixture
def sessions(tmp_path):
    return evaluation(tmp_path / "sessions/ab", WINS).parent


def compared(sessions, *given):
    return compare(*find_sides(sessions, given))


def test_the_published_counts_establish_no_difference(tmp_path):
    found = json.loads(robotd(tmp_path, "compare", "11/50", "8/50", "--json"))
    assert found["p_value"] == pytest.approx(0.611, abs=5e-4)
    assert found["intervals"] == [[0.1275, 0.3524], [0.0834, 0.2851]]
    assert (found["better"], found["runs_needed"] > 500) == (None, True)
    assert compared(tmp_path, " 11 / 50", "5/50").p_value == pytest.approx(0.171, abs=5e-4)
    assert compared(tmp_path, "5/50", "30/50").verdict == "30/50 is better than 5/50."
    assert "differ by 10 points" in compared(tmp_path, "50/50", "9/9").verdict


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("51/50 1/2", "not successes out of"),
        ("-1/5 1/2", "not successes out of"),
        ("0/0 1/2", "no run that counts"),
        ("ab 1/2", "3 to compare, not two: ab:v6, ab:v4, 1/2"),
        ("ab:v5 1/2", "Policies there: v6, v4"),
        ("ab:v4 ab:v4", "the same runs"),
    ],
)
def test_what_cannot_be_compared_is_named(sessions, given, message):
    with pytest.raises(RobotdError, match=message):
        compared(sessions, *given.split())


def test_policies_of_one_session_are_compared_in_pairs(sessions):
    found = compared(sessions, "ab")
    assert (found.test, found.pairs, found.only, found.flags) == ("mcnemar", 10, (7, 1), [])
    assert found.p_value == pytest.approx(2 * 9 / 256)
    assert found.difference_interval[0] == 0  # as the test finds nothing


def test_other_sessions_are_paired_only_on_the_same_poses_and_what_differs_is_flagged(sessions):
    other = Settings().changed({"watcher.stall_after_s": 2})
    evaluation(sessions / "evening", {"v5": "0" * 10}, light=70, settings=other)
    evaluation(sessions / "elsewhere", {"v5": "0" * 10}, seed=5)
    found = compared(sessions, "ab:v6", "evening")
    assert (found.paired, found.better) == (True, "ab:v6")
    for part in (
        "not interleaved",
        "brightness was 128 against 70",
        "stall_after_s was 4.0 against 2",
    ):
        assert part in " ".join(found.flags)
    assert compared(sessions, "ab:v6", "elsewhere").test == "fisher"


def test_a_session_that_stopped_early_gets_the_test_that_allows_for_it_and_is_complete(tmp_path):
    folder = evaluation(tmp_path / "sessions/s", {"a": "1" * 7, "b": "0" * 7}, stop_at=bar(7))
    found = compared(folder.parent, "s")
    assert (found.test, found.better, found.difference_interval[0] > 0) == (
        "sequential",
        "s:a",
        True,
    )


def test_a_report_keeps_unaided_and_rescued_apart_and_counts_stages(sessions):
    report = build_report(Results.read(sessions / "ab"))
    v4 = report.policies[1]
    assert (v4.successes, v4.runs, v4.rescued, v4.rescues_tried) == (2, 10, 8, 8)
    assert [stage.count for stage in v4.stages.values()] == [10, 2, 2, 2]
    assert (v4.stalls_without_close, report.runs[0].brightness) == (3, 128)
    assert report.loop.rate_hz == pytest.approx(30, abs=0.01)


def test_a_mark_corrects_everything_that_reads_the_run_and_keeps_the_original(sessions):
    before = (path := sessions / "ab/run-004.mcap").read_bytes()
    robotd(sessions.parent, "mark", "Success", "ab/4", "--note", "It was up.")
    result = read_result(path)
    assert (result.outcome, result.finished_by, result.score > 0) == ("success", "policy", True)
    assert (all(result.stages.values()), result.original.outcome) == (True, "stall")
    assert compared(sessions, "ab").only == (6, 1)
    assert "marked with its name in view: 1" in compared(sessions, "ab").flags[0]
    assert "marked success; it was judged stall. It was up." in robotd(
        sessions.parent, "report", "ab"
    )

    Client(sessions.parent).mark("void", 4, "ab")
    result = read_result(path)
    assert (result.original.finished_by, len(result.marks), bool(unfit(result))) == (
        "expert",
        2,
        True,
    )
    assert read_progress(sessions / "ab", 20)[1].record["v4"] == "1-00000010"
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("verdict", "run", "expected"),
    [
        ("grasp", 1, ("failure", None, 2)),
        ("2", 4, ("stall", "expert", 2)),
        ("hold", 4, ("success", "policy", 4)),
        ("failure", 1, ("failure", None, 3)),
        ("none", 4, ("stall", "expert", 0)),
        ("unrescued", 4, ("stall", None, 1)),
    ],
)
def test_each_verdict_changes_only_what_it_speaks_of(sessions, verdict, run, expected):
    Client(sessions.parent).mark(verdict, run, "ab")
    result = read_result(sessions / f"ab/run-00{run}.mcap")
    assert (result.outcome, result.finished_by, sum(result.stages.values())) == expected


@pytest.mark.parametrize(
    ("verdict", "run", "message"),
    [("good", 1, "Valid: success"), ("rescued", 1, "no failure"), ("void", 99, "has no run 99")],
)
def test_a_mark_that_makes_no_sense_is_not_stored(sessions, verdict, run, message):
    with pytest.raises(RobotdError, match=message):
        Client(sessions.parent).mark(verdict, run, "ab")
    assert not (sessions / "ab/marks").exists()


def test_notes_stay_text_in_the_sheet_and_the_page(sessions):
    Client(sessions.parent).mark("failure", 1, "ab", note='=1+1, "<script>x</script>"')
    text = robotd(sessions.parent, "report", "ab", "--csv", "-", "--html", "ab.html")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert (len(rows), rows[0]["notes"]) == (20, '\'=1+1, "<script>x</script>"')
    html = (sessions.parent / "ab.html").read_text()
    assert ("<script" in html, "http" in html.replace("http-equiv", "")) == (False, False)
    assert html.count("data:image/jpeg") == 2 * 20


def test_a_report_never_overwrites_another_kind_of_file(sessions):
    run = "sessions/ab/run-001.mcap"
    assert "is no .csv file" in robotd(sessions.parent, "report", "ab", "--csv", run, fails=True)


def test_success_across_versions_follows_new_marks(sessions):
    results = Results.read(evaluation(sessions / "next", {"v7": "111"}), with_pictures=True)
    assert "<b>8/10</b>" in page(build_report(results), results)
    Client(sessions.parent).mark("failure", 1, "ab")
    assert [[p.successes for p in brief.policies] for brief in history(sessions)] == [[7, 2], [3]]


def test_a_run_of_the_first_release_gets_its_light_pictures_and_marks(tmp_path):
    (folder := tmp_path / "sessions/old").mkdir(parents=True)
    shutil.copy(Path(__file__).parent / "data/format-1.mcap", folder / "run-001.mcap")
    Client(tmp_path).mark("success", 1, "old")
    report = build_report(results := Results.read(folder, with_pictures=True))
    assert (report.policies[0].successes, report.runs[0].brightness > 0) == (1, True)
    assert "data:image/jpeg" in page(report, results)


def test_a_second_version_that_was_also_trained_longer_is_flagged(tmp_path):
    for name, steps in (("v1", 3000), ("v2", 4800), ("control", 4800)):
        timing = {"history": 1, "chunk_steps": 50, "execute_steps": 50, "latency_s": 0}
        training = Training(steps=steps, samples=16 * steps)
        info = PolicyInfo(kind="act", device="cpu", training=training, **timing)
        success(tmp_path / name / "run-001.mcap", 1, 0.5, header={"inference": info})
    assert "4,800 steps (76,800 samples) against 3,000" in compared(tmp_path, "v2", "v1").flags[-1]
    assert not any("Training" in flag for flag in compared(tmp_path, "v2", "control").flags)


def test_a_flipped_bit_in_a_result_or_a_chunks_length_leaves_the_run_out(sessions):
    data = (path := sessions / "ab/run-001.mcap").read_bytes()
    at = data.index(b'"hover_s":', data.index(b"\x06\0\0\0result")) + len(b'"hover_s":')
    path.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    assert "CRC" in Results.read(path.parent).left_out[0]
    with io.BytesIO(data) as file:
        at = make_reader(file).get_summary().chunk_indexes[0].chunk_start_offset + 47
    path.write_bytes(data[:at] + b"\x40" + data[at + 1 :])
    with pytest.raises(RobotdError, match="not a whole"):
        list(read_frames(path))
