"""A browser profile that serves the viewer without a socket, and lets no request out."""

import contextlib
import functools
import os
from collections.abc import Iterator

from PySide6.QtCore import QBuffer, QFile, QIODevice, QObject, QUrl, Signal
from PySide6.QtWebEngineCore import (
    QWebEngineProfile,
    QWebEngineScript,
    QWebEngineUrlRequestInfo,
    QWebEngineUrlRequestInterceptor,
    QWebEngineUrlRequestJob,
    QWebEngineUrlScheme,
    QWebEngineUrlSchemeHandler,
)

from workbench.app.preview.site import INDEX, File, viewer_file

_SCHEME = "workbench"
PAGE = QUrl(f"{_SCHEME}://viewer/{INDEX}")

_FLAGS_VARIABLE = "QTWEBENGINE_CHROMIUM_FLAGS"
# The interceptor sees the page's requests only. These stop Chromium's own.
_FLAGS = (
    "--disable-background-networking --disable-component-update --disable-domain-reliability --disable-sync "
    '--no-pings --no-proxy-server --host-resolver-rules="MAP * ~NOTFOUND"'
)


class OfflineProfile(QWebEngineProfile):
    """Off the record: it keeps nothing on disk. `models` adds files to the viewer's own."""

    def __init__(self) -> None:
        _register_scheme()
        with _offline_flags():
            super().__init__()
        self.models: dict[str, File] = {}
        self.gate = _Gate(self)
        self._files = _Files(self, self.models)
        self.setUrlRequestInterceptor(self.gate)
        self.installUrlSchemeHandler(_SCHEME.encode(), self._files)
        self.scripts().insert(_channel_script())


class _Files(QWebEngineUrlSchemeHandler):
    def __init__(self, parent: QObject, models: dict[str, File]) -> None:
        super().__init__(parent)
        self._models = models

    def requestStarted(self, job: QWebEngineUrlRequestJob) -> None:
        name = job.requestUrl().path().removeprefix("/")
        file = self._models.get(name) or viewer_file(name)
        if file is None:
            job.fail(QWebEngineUrlRequestJob.Error.UrlNotFound)
            return
        body = QBuffer(job)
        body.setData(file.data)
        job.reply(file.content_type.encode(), body)


class _Gate(QWebEngineUrlRequestInterceptor):
    refused = Signal(str)

    def interceptRequest(self, info: QWebEngineUrlRequestInfo) -> None:
        if info.requestUrl().scheme() not in (_SCHEME, "data"):
            info.block(True)
            self.refused.emit(info.requestUrl().toString())


@contextlib.contextmanager
def _offline_flags() -> Iterator[None]:
    """Chromium reads them when the first profile is made. A browser that is started later must not inherit them."""
    own = os.environ.get(_FLAGS_VARIABLE, "")
    os.environ[_FLAGS_VARIABLE] = f"{own} {_FLAGS}".strip()
    try:
        yield
    finally:
        os.environ[_FLAGS_VARIABLE] = own


@functools.cache
def _register_scheme() -> None:
    scheme = QWebEngineUrlScheme(_SCHEME.encode())
    scheme.setSyntax(QWebEngineUrlScheme.Syntax.Host)
    flag = QWebEngineUrlScheme.Flag
    scheme.setFlags(flag.SecureScheme | flag.CorsEnabled | flag.FetchApiAllowed)
    QWebEngineUrlScheme.registerScheme(scheme)


def _channel_script() -> QWebEngineScript:
    source = QFile(":/qtwebchannel/qwebchannel.js")
    source.open(QIODevice.OpenModeFlag.ReadOnly)
    script = QWebEngineScript()
    script.setSourceCode(bytes(source.readAll().data()).decode())
    script.setInjectionPoint(QWebEngineScript.InjectionPoint.DocumentCreation)
    script.setWorldId(QWebEngineScript.ScriptWorldId.MainWorld)
    return script
