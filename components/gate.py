"""The `gate` component."""

from noiseprobe.components.platform import component


@component
def gate(verdict: str) -> None:
    """Fail the run unless the verdict is `pass`.

    Args:
        verdict: The verdict from `publish`.
    """
    from noiseprobe.jobs import enforce_verdict

    enforce_verdict(verdict)
