"""Audits of a target that is served over HTTP."""

from functools import partial

import pytest
import torch

import noiseprobe
from noiseprobe import NoiseprobeError
from tests.support import tiny
from tests.support.controls import get_failed_controls
from tests.support.endpoint_server import serve_endpoint

SAMPLING_SETTINGS = {"sampling_steps": 6}


@pytest.fixture
def audit_sd1(audit, sd1):
    return partial(audit, sd1, **SAMPLING_SETTINGS)


def test_endpoint_scores_match_local_weights(audit_sd1, read_scores, sd1, monkeypatch, tmp_path):
    audit_sd1(attack="probe")
    expected = read_scores("probe")
    monkeypatch.setenv("NOISEPROBE_ENDPOINT_TOKEN", "s3cret-token")
    with serve_endpoint(sd1.target) as server:
        result = audit_sd1(target=server.url, endpoint_concurrency=3, attack="probe")
        assert read_scores("probe") == pytest.approx(expected, abs=1e-4)
        assert (get_failed_controls(result), result.exposure) == ({}, "api")
        assert result.verdicts == dict.fromkeys(("prompt", "api", "weights"), "fail")  # prompts alone suffice
        assert (server.authorization_headers, server.max_concurrency) == ({"Bearer s3cret-token"}, 3)
        inspection = noiseprobe.inspect(**vars(sd1) | SAMPLING_SETTINGS | {"target": server.url}, attack="probe")
        expected_request_count = inspection.denoiser_calls["target"] + inspection.extraction_calls["target"]
        assert len(server.request_times) == expected_request_count
        audit_sd1(target=server.url, attack="probe")  # outputs are not reused, since the model may have changed
        assert len(server.request_times) == 2 * expected_request_count
    assert not any(b"s3cret" in path.read_bytes() for path in (tmp_path / "out").glob("*.*"))


@pytest.mark.parametrize(
    ("transform_noise", "message"),
    [
        (torch.randn_like, "unrelated images for nearly the same noise"),
        (lambda noise: torch.randn(noise.shape, generator=torch.manual_seed(0)), "the same image for any noise"),
        (lambda noise: noise.reshape(1, 8, 8, 4).permute(0, 3, 1, 2), "the documented layout"),
    ],
    ids=["random-noise", "fixed-seed", "channels-last"],
)
def test_noise_control_fails_when_endpoint_alters_noise(audit_sd1, sd1, transform_noise, message):
    with serve_endpoint(sd1.target, transform_noise=transform_noise) as server:
        assert message in get_failed_controls(audit_sd1(target=server.url))["target-uses-noise"]


def test_target_differs_control_fails_when_endpoint_serves_base(audit_sd1, sd1):
    with serve_endpoint(sd1.base) as server:
        failed_controls = get_failed_controls(audit_sd1(target=server.url))
    assert failed_controls.keys() - {"scores-vary"} == {"target-differs"}


def test_blank_output_control_counts_filtered_images_per_dataset(audit_sd1, sd1):
    blocked_prompts = tiny.generate_captions(16, 1)[:3]

    def filter_content(request, _request_count):
        return (451, {}) if request["prompt"] in blocked_prompts else None

    with serve_endpoint(sd1.target, override_response=filter_content) as server:
        details = get_failed_controls(audit_sd1(target=server.url))
    assert "3 of 16 members, 0 of 16 holdout images" in details["outputs-not-blank"]


def test_endpoint_client_honors_retry_after(audit_sd1, sd1):
    def throttle_first_request(_request, request_count):
        return (429, {"Retry-After": 2}) if request_count == 1 else None

    with serve_endpoint(sd1.target, override_response=throttle_first_request) as server:
        assert get_failed_controls(audit_sd1(target=server.url, endpoint_concurrency=1)) == {}
    assert server.request_times[1] - server.request_times[0] >= 2


@pytest.mark.parametrize(
    ("status", "message"),
    [(401, "check NOISEPROBE_ENDPOINT_TOKEN"), (307, "status 307"), (200, "not an image"), (503, "after 8 retries")],
)
def test_endpoint_error_omits_response_body(audit_sd1, sd1, monkeypatch, status, message):
    monkeypatch.setattr("noiseprobe.models.endpoint.BACKOFF_SECONDS", 0)
    with (
        serve_endpoint(sd1.target, override_response=lambda *_: (status, {"Location": "/elsewhere"})) as server,
        pytest.raises(NoiseprobeError, match=message) as error_info,
    ):
        audit_sd1(target=server.url)
    assert not any(caption in str(error_info.value) for seed in (1, 2) for caption in tiny.generate_captions(16, seed))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "http://models.invalid/generate"}, "unencrypted"),
        ({"target": "https://models.invalid/generate?key=1"}, "must not contain a password or query"),
        ({"attack": "loss-ratio"}, "needs the target's weights"),
        ({"exposure": "weights"}, "needs the target's weights"),
        ({"base": None}, "--base is required"),
    ],
)
def test_inspect_rejects_invalid_endpoint_settings(sd1, settings, message):
    problems = noiseprobe.inspect(**vars(sd1) | {"target": "https://models.invalid/generate"} | settings).problems
    assert message in problems[0]
