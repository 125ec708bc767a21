"""Imported by a Python under Wine 8, to steer its standard library round what Wine gets wrong."""

import _winapi
import ntpath
import sys
from typing import Any

_MORE_DATA = 234

vars(sys)["modules"]["_wmi"] = None  # Wine never answers, which costs every process a second
del vars(_winapi)["CopyFile2"]  # Wine aborts in it, and shutil can do without
_final_path = vars(ntpath)["_getfinalpathname"]


def _final_path_of_any_length(path: Any) -> Any:
    try:
        return _final_path(path)
    except OSError as error:
        if getattr(error, "winerror", None) != _MORE_DATA:
            raise
        return path  # Wine's buffer ends at 260 characters


vars(ntpath)["_getfinalpathname"] = _final_path_of_any_length
