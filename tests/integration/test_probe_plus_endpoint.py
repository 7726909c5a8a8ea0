"""`probe-plus` against an endpoint."""

from tests.support.controls import get_failed_controls
from tests.support.endpoint_server import serve_endpoint


def test_probe_plus_detects_leakage_when_endpoint_fixes_steps(audit, sd1):
    with serve_endpoint(sd1.target, steps=12) as server:
        result = audit(sd1, target=server.url)
    assert (list(result.attacks), get_failed_controls(result)) == (["probe-plus"], {})
    assert result.attacks["probe-plus"].auc > 0.7


def test_steering_control_fails_when_endpoint_alters_noise(audit, sd1, unseen_sets):
    with serve_endpoint(sd1.target, transform_noise=lambda noise: noise.flip(2)) as server:
        assert "probe-plus-steers" in get_failed_controls(
            audit(sd1, **unseen_sets, target=server.url, sampling_steps=3)
        )
