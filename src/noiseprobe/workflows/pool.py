"""One verdict on a training recipe, from the audits of many models that were trained with it."""

import io
from collections.abc import Sequence

import pyarrow.parquet as pq

from noiseprobe.config.spec import PoolSpec, RunIdentity
from noiseprobe.errors import ErrorCollector, InputError
from noiseprobe.report.outputs import render_plots, write_outputs
from noiseprobe.schemas.file_names import COPIES_FILE, RESULT_FILE, SCORES_FILE
from noiseprobe.schemas.result import Notice, Result
from noiseprobe.stats.pooling import PooledAudit, pool_audits
from noiseprobe.store.locations import read_file
from noiseprobe.tracking.runs import open_run
from noiseprobe.utils.progress import track_progress


def pool(spec: PoolSpec, run_identity: RunIdentity | None = None, notices: Sequence[Notice] = ()) -> Result:
    """Read the output directories `spec.audits`, and write the pooled verdict to `spec.out` and to MLflow."""
    errors, audits = ErrorCollector(), []
    with track_progress("reading audits", len(spec.audits)) as advance_progress:
        for location in spec.audits:
            with errors.collect_errors():
                audits.append(_read_audit(location))
            advance_progress(1)
    errors.raise_if_any()
    result, scores = pool_audits(audits, spec.policy, spec.exposure, notices)
    with open_run("pool", run_identity or RunIdentity(title=f"pool of {len(audits)} audits")) as run:
        return write_outputs(spec.out, result, scores, render_plots(result, scores), run)


def _read_audit(location: str) -> PooledAudit:
    def read_output(name: str) -> bytes:
        return read_file(f"{location.rstrip('/')}/{name}")

    try:
        result = Result.model_validate_json(read_output(RESULT_FILE))
        if result.pool or not result.extraction:
            raise InputError(
                f"{location}: not an audit of one model with members and the extraction test; run `noiseprobe audit`"
            )
        scores, copies = (pq.read_table(io.BytesIO(read_output(name))) for name in (SCORES_FILE, COPIES_FILE))
    except ValueError:  # the message could quote a private file name
        raise InputError(f"{location}: its {RESULT_FILE}, {SCORES_FILE} or {COPIES_FILE} is corrupt") from None
    return PooledAudit(location, result, scores, copies)
