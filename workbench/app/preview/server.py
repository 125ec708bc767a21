"""Serve the viewer to the system browser: on loopback only, behind a path that cannot be guessed."""

import contextlib
import secrets
import socketserver
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, Self

import msgspec

from workbench.app.preview.drawings import Drawings
from workbench.app.preview.site import BROWSER_INDEX, File, model_file, viewer_file
from workbench.app.preview.views import View, legend, placement_of
from workbench.base.errors import Cancelled, WorkbenchError
from workbench.records.report.causes import by_cause
from workbench.records.report.report import Placement, Report
from workbench.records.report.verdict import placement_sentence


class Preview:
    """A running preview at `url`. It lasts until `close`, or the end of its `with` block or of the process."""

    def __init__(self, drawings: Drawings | None = None) -> None:
        self._drawings = drawings or Drawings()
        self._shown: tuple[str, list[View], Report | None] = "", [], None
        self._selected: str | None = None
        self._revision = 0
        self._server = _Server(self)
        self.url = f"http://{self._server.host}/{self._server.token}/{BROWSER_INDEX}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), name="preview", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        self._drawings.close()

    def show(self, title: str, views: list[View], report: Report | None) -> None:
        """Pages that are open follow."""
        self._shown = title, views, report
        self._revision += 1

    def select(self, node: str | None) -> None:
        self._selected = node

    def file(self, name: str) -> File | None:
        title, views, report = self._shown
        placement = placement_of(report)
        if name == "news.json":
            return _json({"revision": self._revision, "selected": self._selected})
        if name == "job.json":
            return _json(
                {
                    "title": title,
                    "views": [{"key": view.key, "label": view.label} for view in views],
                    "summary": placement_sentence(placement) if placement and placement.partitions else "",
                    "groups": by_cause(placement) if placement else [],
                    "legend": legend((placement or Placement()).device),
                }
            )
        key, _, suffix = name.partition(".")
        view = next((view for view in views if view.key == key), None)
        if view is None or suffix not in ("onnx", "json"):
            return viewer_file(name)
        try:
            drawing = self._drawings.get(view)
        except WorkbenchError as error:
            return _json({"error": str(error)}) if suffix == "json" else None
        if suffix == "onnx":
            return model_file(drawing.model)
        return _json({"nodes": drawing.placed(report), "note": drawing.note})


def _json(content: object) -> File:
    return File("application/json", msgspec.json.encode(content))


class _Server(socketserver.ThreadingTCPServer):
    """Not an HTTPServer, which looks up its own name in the DNS."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, preview: Preview) -> None:
        try:
            super().__init__(("127.0.0.1", 0), _Handler)
        except OSError as error:
            raise WorkbenchError(
                f"Cannot serve the preview: {error.strerror}.", "Allow Python to listen on 127.0.0.1."
            ) from error
        self.preview = preview
        self.token = secrets.token_urlsafe(24)
        self.host = f"127.0.0.1:{self.server_address[1]}"


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError, Cancelled):  # the page or the preview was closed
            super().handle()

    def do_GET(self) -> None:
        token, _, name = self.path.partition("?")[0].removeprefix("/").partition("/")
        # A web site that points its own name at 127.0.0.1 still sends that name.
        is_ours = self.headers["Host"] == self.server.host
        is_ours &= secrets.compare_digest(token.encode(), self.server.token.encode())
        file = self.server.preview.file(name) if is_ours else None
        if file is None:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", file.content_type)
        self.send_header("Content-Length", str(len(file.data)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Referrer-Policy", "no-referrer")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(file.data)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not worth a line each, and under pythonw there is nowhere to write one."""
