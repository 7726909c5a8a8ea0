"""Messages and progress on standard error: a progress bar on a terminal, and periodic lines otherwise."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from noiseprobe.utils.path_aliases import apply_path_aliases

LOG_INTERVAL_SECONDS = 15
BAR_WIDTH = 20

ProgressCallback = Callable[[float], None]

console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
_message_handler: Callable[[str], None] = console.print


def set_message_handler(handler: Callable[[str], None]) -> None:
    """Send the messages of `log_message`, progress lines included, to `handler` instead of standard error."""
    global _message_handler
    _message_handler = handler


def log_message(message: str) -> None:
    # Another handler redacts the message, which must still contain the text of the exception that it quotes.
    _message_handler(apply_path_aliases(message) if _message_handler == console.print else message)


@contextmanager
def track_progress(title: str, total: float) -> Iterator[ProgressCallback]:
    """Yield a callback that advances the progress toward `total` by its argument."""
    if console.is_terminal and _message_handler == console.print:
        with Progress(*Progress.get_default_columns(), TimeElapsedColumn(), console=console) as bar:
            task = bar.add_task(f"{title:<32}", total=total)
            yield lambda amount: bar.advance(task, amount)
            bar.update(task, completed=total)
        return

    start_time = last_log_time = time.monotonic()
    completed_amount = 0.0

    def log_progress(fraction: float) -> None:
        elapsed = timedelta(seconds=round(time.monotonic() - start_time))
        log_message(f"{title:<32} [{'#' * round(fraction * BAR_WIDTH):-<{BAR_WIDTH}}] {fraction:4.0%} {elapsed}")

    def advance(amount: float) -> None:
        nonlocal completed_amount, last_log_time
        completed_amount += amount
        if completed_amount < total and time.monotonic() - last_log_time > LOG_INTERVAL_SECONDS:
            last_log_time = time.monotonic()
            log_progress(completed_amount / total)

    yield advance
    log_progress(1)
