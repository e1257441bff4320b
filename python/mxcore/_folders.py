"""Making the folder for a result, so that a path which cannot be written shows before the work and not after it."""

import os

from mxcore._options import Path
from mxcore.base import MXNetError


def make_folder_for(path: Path) -> None:
    """Afterwards, the folder that `path` lies in exists and takes new files."""
    name = os.fsdecode(path)
    if os.path.basename(name) in ("", ".", ".."):
        raise MXNetError(f'"{name}" is a folder, expected a name in one, such as "{os.path.join(name, "model")}"')
    folder = os.path.dirname(name) or "."
    try:
        os.makedirs(folder, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise MXNetError(f'cannot write "{name}": a part of the path is not a folder') from None
    except OSError as error:
        raise MXNetError(f'cannot make the folder "{folder}": {error.strerror}') from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise MXNetError(f'cannot write "{name}": its folder is read-only')
