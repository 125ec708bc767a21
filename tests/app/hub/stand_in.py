"""A server on this computer that answers as the hub does."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

COMMIT = "0123456789abcdef" * 2 + "01234567"
TOKEN = "hf_standin"


class StandIn(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        self.gated = set()
        self.downloads = []
        """Each one's path, and the byte that it started from."""
        self.lists_sizes = self.takes_ranges = True
        self.cut_after = self.pause_after = self.damaged = None
        self.silent_on = None
        """A request that gets no answer until `go_on`: "listing", "HEAD" or "GET"."""
        self.stalled, self.go_on = threading.Event(), threading.Event()

    def handle_error(self, *_):
        """A client that cancels hangs up."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(self.path.partition("?")[0])
        listing = re.fullmatch(r"/api/models/([^/]+/[^/]+)(?:/revision/(.+))?", path)
        name, revision, *file = (listing or re.fullmatch(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", path)).groups()
        if self.server.silent_on == ("listing" if listing else self.command):
            self._stall()
        if name not in self.server.repositories:
            self._start(401, {"X-Error-Code": "RepoNotFound"})
        elif revision not in (None, "main", COMMIT):
            self._start(404, {"X-Error-Code": "RevisionNotFound"})
        elif listing:
            self._list(name)
        elif name in self.server.gated and self.headers["Authorization"] != f"Bearer {TOKEN}":
            self._start(401, {"X-Error-Code": "GatedRepo"})
        else:
            self._send(file[0], self.server.repositories[name][file[0]])

    do_HEAD = do_GET

    def log_message(self, *_):
        pass

    def _list(self, name):
        files = self.server.repositories[name]
        siblings = [{"rfilename": path} | self._facts(content) for path, content in files.items()]
        config = json.loads(files.get("config.json", "{}"))
        body = json.dumps({"id": name, "sha": COMMIT, "siblings": siblings, "config": config}).encode()
        self._start(200, {}, len(body))
        self.wfile.write(body)

    def _facts(self, content):
        lfs = {"size": len(content), "sha256": hashlib.sha256(content).hexdigest(), "pointerSize": 130}
        return {"size": len(content), "lfs": lfs} if self.server.lists_sizes else {}

    def _send(self, path, content):
        server = self.server
        start = int(re.search(r"\d+", self.headers["Range"])[0]) if self.headers["Range"] and server.takes_ranges else 0
        self._start(206 if start else 200, {"ETag": '"x"', "X-Repo-Commit": COMMIT}, len(content) - start)
        if self.command == "GET":
            server.downloads.append((path, start))
            content = content[::-1] if path == server.damaged else content
            if server.pause_after and start < server.pause_after < len(content):
                self.wfile.write(content[start : server.pause_after])
                start = server.pause_after
                self._stall()
            self.wfile.write(content[start : server.cut_after])

    def _stall(self):
        self.server.stalled.set()
        self.server.go_on.wait()

    def _start(self, status, headers, length=0):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": length}).items():
            self.send_header(name, value)
        self.end_headers()
