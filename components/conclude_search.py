"""The `conclude_search` component."""

from kfp.dsl import HTML, Markdown, Output
from noiseprobe.components.platform import component


@component
def conclude_search(job: str, summary: Output[Markdown], report: Output[HTML]) -> str:
    """Run the final audits of `harden`, and register the most useful candidate that passes. Run it on a GPU.

    Args:
        job: The output of `prepare_search`, all of whose candidates are finished.
        summary: The outcome and the table of candidates.
        report: The same with the plot of leak against utility. Both contain only aggregates.

    Returns:
        `pass`, `fail` or `inconclusive`.
    """
    from noiseprobe.jobs import conclude_search_job

    return conclude_search_job(job, summary, report)
