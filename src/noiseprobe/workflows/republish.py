"""Logging of a finished audit's output directory to MLflow, for an audit whose own upload failed."""

from pathlib import Path

from noiseprobe.config.spec import RunIdentity
from noiseprobe.errors import InputError
from noiseprobe.report.outputs import render_plots, write_outputs
from noiseprobe.schemas.file_names import RESULT_FILE, SCORES_FILE
from noiseprobe.schemas.result import Result
from noiseprobe.store.codecs import unpack_table
from noiseprobe.tracking.registry import ModelRegistry
from noiseprobe.tracking.runs import open_run
from noiseprobe.tracking.verdicts import AuditRecord, record_late_result
from noiseprobe.utils.progress import log_message


def republish(output_directory: Path) -> Result:
    try:
        result = Result.model_validate_json((output_directory / RESULT_FILE).read_bytes())
        scores = unpack_table((output_directory / SCORES_FILE).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(
            f"{output_directory}: cannot read an audit's {RESULT_FILE} and {SCORES_FILE}: {error}"
        ) from None
    title = f"audit {result.provenance.get('target', {}).get('name', 'of scores')}"
    original_run_id = result.provenance.get("published_again_for", result.provenance["mlflow"]["run_id"])
    with open_run("audit", RunIdentity(title=title, key=f"again {original_run_id}")) as run:
        # Before the uploads, so that a failed upload leaves no alias on a version that did not pass.
        if "registry" in result.provenance:
            record = AuditRecord.model_validate(result.provenance["registry"])
            if run.tracking_server.has_run(original_run_id):
                record_late_result(ModelRegistry(run.tracking_server), record, result, run.id)
            else:
                log_message(
                    f"the audit did not use MLflow at {run.tracking_server.uri}, so {record.version_uri} is not updated"
                )
        provenance = result.provenance | {"published_again_for": original_run_id}
        result = result.model_copy(update={"provenance": provenance})
        return write_outputs(output_directory, result, scores, render_plots(result, scores), run)
