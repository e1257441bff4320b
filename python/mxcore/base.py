"""The error that the library raises."""

from mxcore._printable import printable

__all__ = ["MXNetError"]


class MXNetError(RuntimeError):
    """A refusal or a failure. The message names the file, node or argument, and the cause."""

    def __str__(self) -> str:
        return printable(super().__str__())
