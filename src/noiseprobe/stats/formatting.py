"""Number formatting that the verdict's reasons and the reports share."""


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage without trailing zeros, such as "1%" or "0.1%"."""
    return f"{100 * fraction:g}%"
