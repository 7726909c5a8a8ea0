"""The `list_candidates` component."""

from noiseprobe.components.platform import component


@component
def list_candidates(job: str) -> list[str]:
    """List the defended candidates of `harden`. Run it after the undefended model, which sets their training length.

    Args:
        job: The output of `prepare_search`.
    """
    from noiseprobe.jobs import list_candidate_ids

    return list_candidate_ids(job)
