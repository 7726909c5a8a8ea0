"""The pod that converts a verdict into the status of the pipeline run."""

from noiseprobe.config.types import EXIT_STATUS_BY_VERDICT
from noiseprobe.utils.progress import log_message


def enforce_verdict(verdict: str) -> None:
    """Log `verdict`, and exit with its nonzero status unless it is a pass."""
    log_message(f"The verdict is {verdict}. See the artifacts of the publish step for the report.")
    if exit_status := EXIT_STATUS_BY_VERDICT[verdict]:
        raise SystemExit(exit_status)
