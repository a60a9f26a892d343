import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, fisher_exact

from benchmarks.stopping import simulate
from robotd.stats import rates, sequential

counts = st.integers(1, 300).flatmap(lambda runs: st.tuples(st.integers(0, runs), st.just(runs)))


def test_wilson_intervals_match_published_ones():
    assert [rates.wilson(k, 50) for k in (8, 5, 11)] == [
        (0.0834, 0.2851),
        (0.0435, 0.2136),
        (0.1275, 0.3524),
    ]
    assert rates.wilson(0, 0) == (0, 1)


@given(counts, counts)
def test_the_exact_tests_agree_with_scipy(a, b):
    table = [[a[0], a[1] - a[0]], [b[0], b[1] - b[0]]]
    assert rates.fisher(a, b) == pytest.approx(fisher_exact(table).pvalue)
    assert rates.mcnemar(*table[0]) == pytest.approx(binomtest(*a).pvalue)


def test_the_difference_has_newcombes_published_intervals():
    assert rates.newcombe((56, 70), (48, 80)) == pytest.approx((0.0524, 0.3339), abs=2e-4)
    assert rates.newcombe((48, 50), (38, 50), 36) == pytest.approx((0.0569, 0.3404), abs=2e-4)


def test_the_runs_said_to_be_needed_find_the_difference_about_four_times_in_five():
    runs = rates.runs_needed(0.5, 0.2, discordant=0.5)
    assert 0.77 < simulate(0.5, 0.2, runs, 4000)["found_at_the_end_only"] < 0.87


@pytest.mark.parametrize("rate", [0.2, 0.5])
def test_looking_after_every_pair_keeps_false_alarms_under_5_per_cent(rate):
    found = simulate(rate, rate, 50, 20_000)
    assert found["found"] < 0.05 < found["found_by_peeking_at_that"]


def test_the_chance_of_a_false_alarm_is_exact():
    pairs = 11
    paths = ([(bool(n >> i & 1), not n >> i & 1) for i in range(pairs)] for n in range(2**pairs))
    share = sum(sequential.strongest(path) >= sequential.bar(pairs) for path in paths) / 2**pairs
    assert 0 < share == pytest.approx(sequential.chance(sequential.bar(pairs), pairs))
    assert share <= 0.05


@given(st.integers(0, 25), st.integers(0, 25), st.integers(0, 25))
def test_the_sequential_interval_leaves_0_out_just_when_the_test_does(wins, losses, ties):
    low, high = sequential.interval(wins, losses, ties, level := sequential.bar(50))
    assert (low <= 1e-9 and high >= -1e-9) == (sequential.evidence(wins, losses) < level)
