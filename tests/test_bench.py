import json

from benchmarks.live import add_policy
from tests.conftest import robotd


def test_the_loop_is_timed_beside_lerobots_and_the_workspace_is_left_alone(tmp_path, act):
    add_policy(tmp_path, "small", act)
    (tmp_path / "robotd.toml").write_text('[arm]\nport = "absent"\ncalibration = "absent.json"')
    found = json.loads(robotd(tmp_path, "bench", "--policy=small", "--seconds=3", "--json"))
    assert list(found["programs"]) == ["robotd", "lerobot-rollout", "lerobot-rollout, tuned"]
    for figures in found["programs"].values():
        assert 0 < figures["p50_interval_ms"] <= figures["worst_interval_ms"]
        assert 0 < figures["control_mb"] <= figures["total_mb"]
    assert {path.name for path in tmp_path.iterdir()} == {"policies", "robotd.toml"}
