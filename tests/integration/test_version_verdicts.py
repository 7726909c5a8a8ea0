"""Which audits may change the verdict tags and aliases of a registered version, on a real MLflow server."""

import json
import secrets
import shutil
from types import SimpleNamespace

import pytest
from pydantic import create_model

import noiseprobe
from noiseprobe.config.settings import Policy
from noiseprobe.config.spec import AuditSpec
from noiseprobe.steps.inputs.audit_scope import build_audit_scope
from noiseprobe.steps.inputs.registered import build_audit_spec, compute_audit_key
from noiseprobe.tracking.registry import ModelRegistry, ModelVersion
from noiseprobe.tracking.verdicts import AuditRecord, is_audit_current, record_audit, record_model_error
from tests.support.servers import REPOSITORY_ROOT

RELEASED_DIRECTORY = REPOSITORY_ROOT / "tests/golden/released"
RELEASED_RESULT = noiseprobe.Result.model_validate_json((RELEASED_DIRECTORY / "result.json").read_bytes())
DEFAULT_ATTACKS = ("probe-plus", "loss-ratio")
BOTH_ALIASES = {"passed-api": 1, "passed-weights": 1}
STRICT_POLICY = {"max_auc": 0.55}


class RegisteredModelDriver:
    """A registered model with two versions, on which tests record verdicts as the publish step does."""

    def __init__(self, client, directory):
        self.client, self.directory, self.name, self.registry = client, directory, secrets.token_hex(4), ModelRegistry()
        tags = {f"noiseprobe.{name}": str(directory / name) for name in ("members", "holdout")}
        tags["noiseprobe.settings"] = "{resolution: 16}"
        client.create_registered_model(self.name)
        for _ in range(2):
            client.create_model_version(self.name, "s3://bucket/model", tags=tags)

    def build_record(self, weights_verdict, api_verdict, version_number=1, member_count=300, **settings):
        spec = build_audit_spec(target=f"models:/{self.name}/{version_number}", out=self.directory, **settings)
        models = {"base": SimpleNamespace(digest="base"), "target": SimpleNamespace(source=spec.target)}
        scope = build_audit_scope(spec, models, spec.attacks or DEFAULT_ATTACKS)
        verdicts = {"api": api_verdict, "weights": weights_verdict}
        fields = {"verdict": verdicts[spec.exposure] or api_verdict, "verdicts": verdicts, "exposure": spec.exposure}
        fields |= {"policy": spec.policy, "counts": RELEASED_RESULT.counts.model_copy(update={"members": member_count})}
        record = AuditRecord(
            version_uri=spec.target, audit_key=compute_audit_key(spec, self.get_version()), scope=scope
        )
        return record, RELEASED_RESULT.model_copy(update=fields)

    def record_verdicts(self, weights_verdict, api_verdict="pass", *, scheduled=False, **settings):
        record_audit(
            self.registry, *self.build_record(weights_verdict, api_verdict, **settings), "run", scheduled=scheduled
        )
        return self.get_state()

    def get_version(self):
        return self.registry.get_version(f"models:/{self.name}/1")

    def get_state(self):
        return self.get_version().tags.get("noiseprobe.verdict"), self.registry.get_aliases(self.name)

    def is_skipped_by_schedule(self, **settings):
        spec = build_audit_spec(target=f"models:/{self.name}/1", out=self.directory, **settings)
        key = compute_audit_key(spec, self.get_version())
        return is_audit_current(self.get_version(), key, self.registry.get_team_policy(self.name))


@pytest.fixture
def model(mlflow_server, tmp_path):
    return RegisteredModelDriver(mlflow_server, tmp_path)


def test_weaker_audits_record_no_pass(model):
    model.client.set_model_version_tag(model.name, "1", "noiseprobe.settings", "{group_by: person}")
    initial_tags = model.get_version().tags
    for settings in [
        {"attack": "pia"},
        {"policy": {"max_auc": 0.61}},
        {"policy": {"min_auc": 0.39}},
        {"policy": {"max_tpr": 0.06}},
        {"policy": {"fpr": 0.001}},
        {"loss_timesteps": [999]},
        {"plus_steps": 1},
        {"sampling_steps": 2},
        {"group_by": "folder"},
        {"prompt": "another prompt"},
        {"resolution": 8},
        {"seed": 1},
        {"precision": "bf16"},
    ]:
        assert model.record_verdicts("pass", **settings) == (None, {}), settings
    assert model.get_version().tags == initial_tags
    assert not model.is_skipped_by_schedule()


def test_stronger_audit_records_pass_and_alias_moves_only_forwards(model):
    settings = {"attack": [*DEFAULT_ATTACKS, "pia"], "policy": STRICT_POLICY, "precision": "fp32", "group_by": "person"}
    assert model.record_verdicts("pass", **settings, batch_size=3) == ("pass", BOTH_ALIASES)
    assert (
        model.record_verdicts("pass", version_number=2)[1]
        == model.record_verdicts("pass")[1]
        == dict.fromkeys(BOTH_ALIASES, 2)
    )


def test_audit_without_the_teams_minimum_of_utility_records_no_pass(model):
    assert model.record_verdicts("pass") == ("pass", BOTH_ALIASES)
    assert model.is_skipped_by_schedule()
    model.client.set_registered_model_tag(model.name, "noiseprobe.policy", "{min_loss_gain: 0, min_kid_gain: 0.5}")
    assert not model.is_skipped_by_schedule()
    assert not model.is_skipped_by_schedule(policy={})
    for settings in [{"policy": {}}, {"policy": {"min_kid_gain": 1}}, {"min_kid_gain": 0.4}, {"extractor_size": 56}]:
        assert model.record_verdicts("pass", version_number=2, **settings)[1] == BOTH_ALIASES, settings
    assert model.record_verdicts("pass", version_number=2, min_loss_gain=0.1)[1] == dict.fromkeys(BOTH_ALIASES, 2)


def test_alias_is_removed_with_pass(model):
    assert model.record_verdicts("pass") == ("pass", BOTH_ALIASES)
    assert model.record_verdicts("inconclusive", None, attack="pia") == ("inconclusive", {"passed-api": 1})
    assert not model.is_skipped_by_schedule()
    assert model.record_verdicts("pass") == ("pass", BOTH_ALIASES)
    record_model_error(model.registry, model.get_version(), "key")
    assert model.get_state() == ("error", {})
    assert model.record_verdicts("pass") == ("pass", BOTH_ALIASES)
    assert model.record_verdicts(None, "fail", attack="probe") == ("fail", {})


@pytest.mark.parametrize(
    ("verdict", "settings"),
    [
        ("fail", {"attack": [*DEFAULT_ATTACKS, "pia"]}),
        ("inconclusive", {"policy": STRICT_POLICY}),
        ("inconclusive", {"group_by": "person"}),
    ],
)
def test_non_pass_is_replaced_only_when_audit_repeats_it(model, verdict, settings):
    assert model.record_verdicts(verdict, verdict, **settings) == (verdict, {})
    assert model.record_verdicts("pass", scheduled=True) == (verdict, {})
    assert model.is_skipped_by_schedule()
    assert model.record_verdicts("pass", **settings) == ("pass", BOTH_ALIASES)


def test_fail_survives_errors_other_seeds_and_other_exposures(model):
    assert model.record_verdicts("fail", seed=1) == ("fail", {})
    assert model.record_verdicts("inconclusive", seed=2) == ("fail", {})
    assert model.record_verdicts("pass", exposure="api", member_count=900) == ("fail", {"passed-api": 1})
    record_model_error(model.registry, model.get_version(), "key")
    assert model.record_verdicts("pass") == ("fail", {"passed-api": 1})
    model.client.delete_model_version_tag(model.name, "1", "noiseprobe.verdict.weights")
    assert model.record_verdicts("pass") == ("pass", BOTH_ALIASES)


def test_inconclusive_is_replaced_on_more_images_and_fail_is_not_on_other_images(model):
    model.record_verdicts("inconclusive", policy=STRICT_POLICY)
    assert model.record_verdicts("pass", member_count=301) == ("pass", BOTH_ALIASES)
    model.record_verdicts("fail")
    assert model.record_verdicts("pass", holdout=model.directory / "other")[0] == "fail"


def test_new_team_policy_requires_another_audit(model):
    model.record_verdicts("pass", policy={})
    assert model.is_skipped_by_schedule(policy={})
    running_audit = model.build_record("pass", "pass", version_number=2)
    model.client.set_registered_model_tag(model.name, "noiseprobe.policy", json.dumps(STRICT_POLICY))
    record_audit(model.registry, *running_audit, "run", scheduled=False)
    assert model.get_state() == ("pass", BOTH_ALIASES)
    assert not model.is_skipped_by_schedule(policy={})
    assert model.record_verdicts("pass", policy={}, scheduled=True) == ("untested", {})
    assert model.is_skipped_by_schedule(policy={})


def test_pass_or_error_without_criteria_is_audited_once_more(model):
    record_model_error(model.registry, model.get_version(), model.build_record("pass", "pass")[0].audit_key)
    assert model.is_skipped_by_schedule()
    model.client.delete_model_version_tag(model.name, "1", "noiseprobe.criteria")
    assert not model.is_skipped_by_schedule()
    for verdict in ("fail", "pass"):
        model.record_verdicts(verdict, verdict)
        model.client.delete_model_version_tag(model.name, "1", "noiseprobe.criteria")
        assert model.is_skipped_by_schedule() == (verdict == "fail")
    assert model.record_verdicts("pass", scheduled=True) == ("pass", BOTH_ALIASES)
    assert model.is_skipped_by_schedule()


def test_republish_records_non_pass_but_never_pass(model, tmp_path):
    def republish(verdict, run_id):
        record, result = model.build_record(verdict, verdict)
        provenance = result.provenance | {"registry": record.model_dump(mode="json"), "mlflow": {"run_id": run_id}}
        (tmp_path / "result.json").write_text(result.model_copy(update={"provenance": provenance}).model_dump_json())
        assert noiseprobe.publish(tmp_path).verdict == verdict
        return model.get_state()

    shutil.copy(RELEASED_DIRECTORY / "scores.parquet", tmp_path)
    run_ids = [model.client.create_run(model.registry.tracking_server.experiment_id).info.run_id for _ in range(2)]
    model.record_verdicts("pass")
    assert republish("fail", secrets.token_hex(16)) == ("pass", BOTH_ALIASES)  # an audit of another registry's version
    assert republish("fail", run_ids[0]) == republish("pass", run_ids[1]) == ("fail", {})
    assert not model.is_skipped_by_schedule()


def test_audit_key_includes_new_setting_only_when_it_is_set(tmp_path):
    policy_class = create_model("FuturePolicy", __base__=Policy, new_limit=(float, 0.5))
    spec_class = create_model(
        "FutureSpec", __base__=AuditSpec, new_setting=(int | None, None), policy=(policy_class, policy_class())
    )

    def compute_key(spec_type, **settings):
        spec = spec_type.build(target="model", members=tmp_path, holdout=tmp_path, out=tmp_path, **settings)
        return compute_audit_key(spec, ModelVersion("name", 1, {}, "source"))

    assert (
        compute_key(spec_class)
        == compute_key(AuditSpec)
        == "971e28133d164f82ad3a15069fe2a33cfacb62305af68977d3ddb3a765129cf4"
    )
    assert (
        compute_key(spec_class, policy=STRICT_POLICY, shadow={"steps": 3})
        == "2500d714c8352f8b586740747d19703f403d2beee78ef5f5cbd6d48233bdbbf0"
    )
    assert compute_key(spec_class, new_setting=1) != compute_key(AuditSpec)
    assert compute_key(spec_class, policy={"new_limit": 0.1}) != compute_key(AuditSpec)
