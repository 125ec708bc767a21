"""The errors that are shown to users."""

import errno
from collections.abc import Sequence


class WorkbenchError(Exception):
    """Something the user can act on: `message` names the cause and `advice` the remedy."""

    def __init__(self, message: str, advice: str = "", *, see_log: bool = False) -> None:
        super().__init__(message, advice)
        self.see_log = see_log
        self.message = message
        self.advice = advice

    def __str__(self) -> str:
        return f"{self.message} {self.advice}".strip()


class UsageError(WorkbenchError):
    """The request itself is wrong, whatever state the files are in."""


class FileError(WorkbenchError):
    """A file cannot be read or written, which no change to the model would cure."""


class Cancelled(Exception):
    """The user stopped the work."""


_ERRORS_SHOWN = 5
_WINDOWS_FILE_IN_USE = (32, 33, 1224)
_REMEDIES = {
    errno.ENOSPC: "The disk is full. Free some space, or choose a folder on another disk.",
    errno.EDQUOT: "The disk quota is used up. Free some space, or choose a folder on another disk.",
    errno.EFBIG: "The file is larger than this disk allows. Choose a folder on another disk.",
    errno.ENOENT: "Check the path, and that its drive is connected.",
    errno.ENAMETOOLONG: "Choose a shorter name.",
    errno.ENOTDIR: "Part of that path is a file. Choose a folder.",
    errno.EEXIST: "A file of that name is in the way. Choose another name.",
    errno.EISDIR: "That is a folder. Give a file's name.",
}


def joined(errors: Sequence[WorkbenchError]) -> WorkbenchError:
    """Several errors in one message."""
    *earlier, last = errors
    texts = list(map(str, earlier[:_ERRORS_SHOWN]))
    if len(earlier) > _ERRORS_SHOWN:
        texts.append(f"({len(earlier) - _ERRORS_SHOWN:,} more are not shown.)")
    return WorkbenchError("\n\n".join([*texts, last.message]), last.advice)


def file_error(error: OSError, doing: str) -> FileError:
    """Explain a failed file operation; `doing` completes "Cannot ...", as in "write to out"."""
    if getattr(error, "winerror", None) in _WINDOWS_FILE_IN_USE:
        advice = "Another program has the file open. Close it there and try again."
    else:
        otherwise = "Check your permissions, that the disk has room, and that no other program has it open."
        advice = _REMEDIES.get(error.errno or 0, otherwise)
    return FileError(f"Cannot {doing}: {error.strerror or error}.", advice)
