"""The names of the MLflow tags that noiseprobe reads and writes."""

from noiseprobe.config.types import Exposure

# Tags of a run.
COMMAND_TAG = "noiseprobe.command"
KEY_TAG = "noiseprobe.key"
PIPELINE_RUN_TAG = "noiseprobe.pipeline_run"
PARENT_RUN_TAG = "mlflow.parentRunId"

# Tags of both an audit's run and the audited model version.
VERDICT_TAG = "noiseprobe.verdict"
EXPOSURE_TAG = "noiseprobe.exposure"
FILES_TAG = "noiseprobe.files"  # the output directory of a pipeline's audit, in the store

# Tags of a model version that specify the inputs of its audit.
BASE_TAG = "noiseprobe.base"
MEMBERS_TAG = "noiseprobe.members"
HOLDOUT_TAG = "noiseprobe.holdout"
SETTINGS_TAG = "noiseprobe.settings"

# Tags of a model version that an audit writes.
AUDITED_FOR_TAG = "noiseprobe.audited_for"
AUDIT_RUN_TAG = "noiseprobe.audit_run"
CRITERIA_TAG = "noiseprobe.criteria"

# A tag of the registered model, not of a version.
POLICY_TAG = "noiseprobe.policy"


def format_verdict_tag(exposure: Exposure) -> str:
    return f"{VERDICT_TAG}.{exposure}"


def format_scope_tag(exposure: Exposure) -> str:
    return f"noiseprobe.scope.{exposure}"
