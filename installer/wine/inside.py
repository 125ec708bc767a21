"""Run by a Python under Wine: `inside.py FUNCTION ARGUMENT...` prints the function's result as JSON."""

import json
import sys

if sys.platform == "win32":
    import ctypes
    import winreg
    from ctypes import wintypes

    _WM_CLOSE = 0x10
    _user = ctypes.WinDLL("user32")
    _user.GetWindowDpiAwarenessContext.restype = wintypes.HANDLE

    def read_value(key: str, name: str) -> object:
        try:
            with winreg.OpenKey(winreg.HKEY_CURRENT_USER, key) as opened:
                return winreg.QueryValueEx(opened, name)[0]
        except FileNotFoundError:
            return None

    def write_value(key: str, name: str, value: str) -> None:
        with winreg.CreateKey(winreg.HKEY_CURRENT_USER, key) as opened:
            winreg.SetValueEx(opened, name, 0, winreg.REG_EXPAND_SZ, value)

    def find_window(title_part: str) -> dict[str, object] | None:
        windows: list[int] = []

        def collect(window: int, _: int) -> bool:
            windows.append(window)
            return True

        _user.EnumWindows(ctypes.WINFUNCTYPE(wintypes.BOOL, wintypes.HWND, wintypes.LPARAM)(collect), 0)
        for window in windows:
            title, owner = ctypes.create_unicode_buffer(1000), wintypes.DWORD()
            _user.GetWindowTextW(window, title, len(title))
            if title_part in title.value and _user.IsWindowVisible(window):
                _user.GetWindowThreadProcessId(window, ctypes.byref(owner))
                awareness = wintypes.HANDLE(_user.GetWindowDpiAwarenessContext(window))
                return {
                    "handle": window,
                    "title": title.value,
                    "dpi": _user.GetDpiForWindow(window),
                    "scales_per_monitor": _user.GetAwarenessFromDpiAwarenessContext(awareness) == 2,
                    "has_console": _has_console(owner.value),
                }
        return None

    def close_window(handle: str) -> None:
        _user.PostMessageW(int(handle), _WM_CLOSE, 0, 0)

    def _has_console(pid: int) -> bool:
        ctypes.windll.kernel32.FreeConsole()
        return bool(ctypes.windll.kernel32.AttachConsole(pid))

    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
