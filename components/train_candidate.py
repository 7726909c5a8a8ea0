"""The `train_candidate` component."""

from noiseprobe.components.platform import component


@component
def train_candidate(job: str, worker: str = "0") -> None:
    """Train one candidate of `harden`, and audit it on the search split. Run it on a GPU; a retry resumes.

    Args:
        job: The output of `prepare_search`.
        worker: An index from `list_candidates`, or 0 for the undefended model, which must be trained first.
    """
    from noiseprobe.jobs import run_candidate_trial

    run_candidate_trial(job, int(worker))
