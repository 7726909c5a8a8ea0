"""The names in output files and in MLflow. Each released name must still exist."""

import pyarrow.parquet as pq
import pytest

from .comparison import assert_contains, load_expected, read_json

OUTPUTS = load_expected("outputs")


def list_field_paths(value, prefix=""):
    """Such as `controls[].held`. All attacks have the same fields, so an attack's name is replaced by `*`."""
    if isinstance(value, list):
        return {path for item in value for path in list_field_paths(item, f"{prefix}[]")} or {prefix}
    if isinstance(value, dict):
        names = {key: f"{prefix}.{'*' if prefix == '.attacks' else key}" for key in value}
        return {path for key in value for path in {names[key]} | list_field_paths(value[key], names[key])}
    return set()


def describe_files(scenarios):
    results = [read_json(directory / "result.json") for directory in (scenarios.thorough_audit, scenarios.lora_audit)]
    scores = pq.read_schema(scenarios.lora_audit / "scores.parquet")
    return {
        "audit": sorted(path.name for path in scenarios.lora_audit.iterdir()),
        "tokens study": sorted(path.name for path in scenarios.tokens_study.iterdir()),
        "result.json": sorted(list_field_paths(results[0]) | list_field_paths(results[1])),
        "study.json": sorted(list_field_paths(read_json(scenarios.tokens_study / "study.json"))),
        "inspect --json": sorted(list_field_paths(scenarios.inspection)),
        "scores.parquet": {field.name: str(field.type) for field in scores},
        "scores.parquet metadata": {key.decode(): value.decode() for key, value in scores.metadata.items()},
        "tokens.parquet": pq.read_schema(scenarios.tokens_study / "tokens.parquet").names,
    }


def describe_controls(scenarios):
    directories = scenarios.thorough_audit, scenarios.lora_audit, scenarios.endpoint_audit
    controls = (control for directory in directories for control in read_json(directory / "result.json")["controls"])
    return {control["name"]: control["kind"] for control in controls}


def describe_mlflow(scenarios):
    client, result = scenarios.mlflow_client, read_json(scenarios.lora_audit / "result.json")
    audit_run = client.get_run(result["provenance"]["mlflow"]["run_id"])
    fingerprint = scenarios.training_records["ss-e"]["fingerprint"]
    finetune_run = scenarios.find_run(f"params.`training.fingerprint` = '{fingerprint}'")
    study_run = client.get_run(read_json(scenarios.tokens_study / "study.json")["rows"][0]["run_id"])
    return {
        name: {
            "experiment": client.get_experiment(run.info.experiment_id).name,
            "metrics": sorted(run.data.metrics),
            "params": sorted(run.data.params),
            "tags": sorted(tag for tag in run.data.tags if tag.startswith("noiseprobe.")),
            "artifacts": sorted(artifact.path for artifact in client.list_artifacts(run.info.run_id)),
        }
        for name, run in {"audit": audit_run, "finetune": finetune_run, "study row": study_run}.items()
    } | {"model version tags": sorted(scenarios.audited_version.tags)}


DESCRIBERS = {"files": describe_files, "controls": describe_controls, "mlflow": describe_mlflow}


@pytest.mark.parametrize("name", DESCRIBERS)
def test_released_output_names_exist(scenarios, name):
    assert_contains(DESCRIBERS[name](scenarios), OUTPUTS[name])
