"""Top-level limits such as `max_auc`, which each override one limit of the policy."""

import pytest

from noiseprobe.config.settings import Policy
from noiseprobe.config.spec import AuditSpec, EvaluateSpec, FinetuneSpec, InspectionSpec, StudySpec
from noiseprobe.errors import InputError

AUDIT_SETTINGS = {"target": "model", "holdout": "holdout", "out": "audit"}
TEAM_DEFAULTS = {"policy": Policy(min_auc=0.45, max_tpr=0.02)}


@pytest.fixture
def write_config(tmp_path):
    def write_text(text, name="config.yaml"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write_text


def get_problems(spec_type, *sources, **settings):
    with pytest.raises(InputError) as error:
        spec_type.build(*sources, **settings)
    return error.value.problems


@pytest.mark.parametrize(
    ("spec_type", "settings"),
    [(AuditSpec, AUDIT_SETTINGS), (InspectionSpec, AUDIT_SETTINGS), (EvaluateSpec, {"scores": "s.csv", "out": "out"})],
)
def test_limits_build_same_spec_as_policy(spec_type, settings):
    limits = {"min_auc": 0.45, "max_auc": 0.55, "max_tpr": 0.2, "fpr": 0.1}
    assert spec_type.build(**settings, **limits) == spec_type.build(**settings, policy=limits)
    assert not spec_type.model_fields.keys() & limits.keys()


@pytest.mark.parametrize(
    ("config_text", "overrides", "expected_limits"),
    [
        ("", {"max_auc": 0.55}, {"min_auc": 0.45, "max_auc": 0.55, "max_tpr": 0.02}),
        ("max-auc: 0.55", {}, {"min_auc": 0.45, "max_auc": 0.55, "max_tpr": 0.02}),
        ("max_auc: 0.55", {"max_auc": 0.52}, {"min_auc": 0.45, "max_auc": 0.52, "max_tpr": 0.02}),
        ("max_auc:", {"max_tpr": None}, {"min_auc": 0.45, "max_tpr": 0.02}),
        ("policy: {fpr: 0.02, max_auc: 0.7}", {"max_auc": 0.55}, {"fpr": 0.02, "max_auc": 0.55}),
        ("{policy: {fpr: 0.02, max_auc: 0.7}, max_auc: 0.55}", {}, {"fpr": 0.02, "max_auc": 0.55}),
        ("", {"policy": Policy(fpr=0.02), "max_auc": 0.55}, {"fpr": 0.02, "max_auc": 0.55}),
        ("max_auc: 0.9", {"policy": {"fpr": 0.02, "max_auc": 0.55}}, {"fpr": 0.02, "max_auc": 0.55}),
    ],
)
def test_limit_overrides_only_its_own_value(write_config, config_text, overrides, expected_limits):
    spec = AuditSpec.build(write_config(config_text), TEAM_DEFAULTS, **AUDIT_SETTINGS, **overrides)
    assert spec.policy == Policy(**expected_limits)


def test_limit_leaves_callers_policy_unmodified():
    policy = {"fpr": 0.02}
    AuditSpec.build(**AUDIT_SETTINGS, policy=policy, max_auc=0.55)
    assert policy == {"fpr": 0.02}


@pytest.mark.parametrize(
    ("spec_type", "settings"), [(AuditSpec, AUDIT_SETTINGS), (StudySpec, {"kind": "snr", "out": "study"})]
)
def test_limit_error_names_flag_or_config_file(write_config, spec_type, settings):
    config_path = write_config("max_tpr: 5")
    assert get_problems(spec_type, config_path, **settings, max_auc=60) == (
        "setting 'max_auc' (--max-auc): Input should be less than 1",
        f"{config_path}: setting 'max_tpr': Input should be less than 1",
    )


def test_policy_error_is_reported_when_limit_is_also_set():
    (problem,) = get_problems(AuditSpec, **AUDIT_SETTINGS, policy="strict", max_auc=0.55)
    assert problem.startswith("setting 'policy': ")
    (problem,) = get_problems(AuditSpec, **AUDIT_SETTINGS, policy={"fpr": 2}, max_auc=0.55)
    assert problem.startswith("setting 'policy.fpr': ")


def test_limit_is_suggested_only_for_specs_with_policy():
    assert get_problems(AuditSpec, **AUDIT_SETTINGS, max_acu=0.55) == (
        "unknown setting 'max_acu'; did you mean 'max_auc'?",
    )
    assert get_problems(FinetuneSpec, base="b", data="d", out="o", max_auc=0.55) == ("unknown setting 'max_auc'",)


def test_study_passes_limits_to_audits_unmerged(write_config):
    study_spec = StudySpec.build(write_config("max-tpr: 0.03"), kind="sweep", out="study", max_auc=0.55)
    audit_spec = AuditSpec.build(None, TEAM_DEFAULTS, **AUDIT_SETTINGS, **study_spec.audit_settings)
    assert audit_spec.policy == Policy(min_auc=0.45, max_auc=0.55, max_tpr=0.03)
