"""A call to be made on a worker, and what is known when one fails."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from dpdforge.model.errors import TargetError


class Job:
    """The call `function(*args, **kwargs)`, whose result must depend on nothing else.

    Another job among the arguments, also inside a list, tuple or dict, stands for its result.
    """

    def __init__(
        self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> None:
        self.name, self.function = name, function
        self._arguments = args, dict(sorted(kwargs.items()))
        self.needs: list[Job] = []
        _replace_jobs(self._arguments, self.needs.append)

    def call(self, result_of: Callable[["Job"], Any]) -> tuple[Any, ...]:
        """Return the function, its positional arguments and its keyword arguments."""
        return self.function, *_replace_jobs(self._arguments, result_of)

    def __repr__(self) -> str:
        return f"<Job {self.name}>"


def _replace_jobs(value: Any, replacement: Callable[[Job], Any]) -> Any:
    if isinstance(value, Job):
        return replacement(value)
    if type(value) in (list, tuple):
        return type(value)(_replace_jobs(item, replacement) for item in value)
    if type(value) is dict:
        return {key: _replace_jobs(item, replacement) for key, item in value.items()}
    return value


@dataclass(frozen=True)
class Failure:
    """Stands in place of the result of the job `name`."""

    name: str
    reason: str
    traceback: str = ""

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


class JobError(TargetError):
    """Some jobs failed. Every other one has finished and is stored."""

    def __init__(self, failures: Iterable[Failure]) -> None:
        self.failures = list(failures)
        super().__init__(
            "these jobs failed, and only they will run again:"
            + "".join(f"\n  {failure}" for failure in self.failures)
        )
        for failure in self.failures:
            self.add_note(failure.traceback)
