"""`user_path.py add|remove FOLDER` edits the user's PATH. NSIS would cut it off at 1,024 characters."""

import ntpath
import sys


def edited(path: str, folder: str, *, add: bool) -> str:
    """Every other entry stays exactly as it was written."""
    entries = path.split(";") if path else []
    others = [entry for entry in entries if _plain(entry) != _plain(folder)]
    if add:
        return path if others != entries else ";".join([*entries, folder])
    return ";".join(others)


def _plain(entry: str) -> str:
    return ntpath.normcase(entry.strip('"')).rstrip("\\")


if __name__ == "__main__" and sys.platform == "win32":
    import winreg

    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
        try:
            before, kind = winreg.QueryValueEx(key, "Path")
        except FileNotFoundError:
            before, kind = "", winreg.REG_EXPAND_SZ
        after = edited(before, sys.argv[2], add=sys.argv[1] == "add")
        if after != before:
            winreg.SetValueEx(key, "Path", 0, kind, after)
