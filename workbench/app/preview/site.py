"""The table of files that make up the viewer: Netron's own, untouched on disk, and ours."""

import functools
import importlib.util
from importlib import resources
from pathlib import Path
from typing import NamedTuple

INDEX = "index.html"
"""The page inside the window."""
BROWSER_INDEX = "browser.html"
"""The same page with controls of its own."""

_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".json": "application/json",
    ".png": "image/png",
    ".ico": "image/x-icon",
}
# Whatever a script or a model's documentation asks for, the page can reach nothing but its own origin.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; form-action 'none'; base-uri 'none'"
)
_NETRON_SCRIPT = b'<script type="text/javascript" src="index.js">'


class File(NamedTuple):
    content_type: str
    data: bytes


def model_file(model: bytes) -> File:
    return File("application/octet-stream", model)


def viewer_file(name: str) -> File | None:
    """A name is only ever looked up, never joined to a folder."""
    if name in (INDEX, BROWSER_INDEX):
        scripts = ["offline", "layout", "viewer"]
        if name == BROWSER_INDEX:
            scripts.append("browser")
        data = _page(scripts)
    elif name not in _files():
        return None
    else:
        data = _files()[name].read_bytes()
    if name == "grapher.css":
        data += _files()["places.css"].read_bytes()  # the one sheet that Netron copies into an exported picture
    return File(_TYPES[Path(name).suffix], data)


def _page(scripts: list[str]) -> bytes:
    head = f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}"><link rel="stylesheet" href="viewer.css">'
    head += "".join(f'<script src="workbench-{script}.js"></script>' for script in scripts)
    return _files()[INDEX].read_bytes().replace(_NETRON_SCRIPT, head.encode() + _NETRON_SCRIPT)


@functools.cache
def _files() -> dict[str, Path]:
    netron = importlib.util.find_spec("netron")  # importing it would load its web server
    assert netron and netron.origin
    folders = Path(netron.origin).parent, Path(str(resources.files("workbench.resources"))) / "viewer"
    return {path.name: path for folder in folders for path in folder.iterdir() if path.suffix in _TYPES}
