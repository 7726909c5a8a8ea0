"""Exceptions for failures that a user can act on. The CLI prints them without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

MAX_DISPLAYED_PROBLEMS = 20


class NoiseprobeError(Exception):
    """Base class of noiseprobe's exceptions: the command could not complete."""

    exit_status = 1


class InputError(NoiseprobeError):
    """Invalid settings, data or models. `problems` has one message for each problem."""

    exit_status = 2

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        lines = [
            f"{len(self.problems)} problems:",
            *(f"  - {problem}" for problem in self.problems[:MAX_DISPLAYED_PROBLEMS]),
        ]
        if len(self.problems) > MAX_DISPLAYED_PROBLEMS:
            lines.append(f"  ... and {len(self.problems) - MAX_DISPLAYED_PROBLEMS} more")
        return "\n".join(lines)


class InvalidModelError(InputError):
    """The model's files or tags are invalid, so a retry would fail in the same way."""


class DivergenceError(NoiseprobeError):
    """The training loss became NaN or infinite."""


class InfrastructureError(NoiseprobeError):
    """A service or device that the job depends on is unavailable. A retry may succeed."""


class ResourceAccessError(InputError, InfrastructureError):
    """This machine lacks the credentials or the device for the job. The user can fix it; the model is not at fault."""


class ErrorCollector(list[str]):
    """A list of input error messages, so that one run can report all of them."""

    error_type: type[InputError] = InputError

    @contextmanager
    def collect_errors(self) -> Iterator[None]:
        """Suppress an `InputError` from the block, and append its problems."""
        try:
            yield
        except InputError as error:
            self.extend(error.problems)
            if isinstance(error, ResourceAccessError):
                self.error_type = ResourceAccessError

    def raise_if_any(self) -> None:
        """Raise one `error_type` with all distinct messages, if there are any."""
        if self:
            raise self.error_type(*dict.fromkeys(self))
