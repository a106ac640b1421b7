"""A descriptor that an env may close, and whose number may then go to another file."""

from ringstep._system import handles


def _identity(descriptor: int) -> tuple[int, int] | None:
    if descriptor < 0:  # To Windows, -1 is this process.
        return None
    try:
        status = handles.status(descriptor)
    except OSError:
        return None
    return status.st_dev, status.st_ino


class CheckedDescriptor:
    def __init__(self, descriptor: int) -> None:
        self.number, self._identity = descriptor, _identity(descriptor)

    @property
    def intact(self) -> bool:
        """Whether it still stands for the same file."""
        return self._identity is not None and _identity(self.number) == self._identity

    def close(self) -> None:
        if self.intact:
            handles.close(self.number)
