"""Stands in for the system browser: opens a URL, then prints each expression's value as soon as it is truthy.

It needs a process of its own, because the tab's Chromium cannot reach any address, loopback included.
"""

import json
import os
import sys

from PySide6.QtCore import QTimer
from PySide6.QtWebEngineWidgets import QWebEngineView
from PySide6.QtWidgets import QApplication


def ask():
    view.page().runJavaScript(f"JSON.stringify(({steps[0]}) || undefined)", 0, hear)


def hear(value):
    if value:
        print(json.dumps(json.loads(value)), flush=True)
        steps.pop(0)
    if not steps:
        os._exit(0)
    QTimer.singleShot(50, ask)


url, *steps = sys.argv[1:]
app = QApplication(["browser"])
view = QWebEngineView()
view.resize(1200, 700)
view.show()
view.loadFinished.connect(ask)
view.load(url)
app.exec()
