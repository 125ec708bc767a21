"""Look into a real Chromium page, and click in it."""

import json

from PySide6.QtCore import QPoint, Qt

TIMEOUT = 60_000


def evaluate(qtbot, view, expression):
    with qtbot.waitCallback(timeout=TIMEOUT) as callback:
        view.page().runJavaScript(f"JSON.stringify({expression})", 0, callback)
    return json.loads(callback.args[0] or "null")


def wait_for(qtbot, view, expression, expected=True):
    def check():
        assert evaluate(qtbot, view, expression) == expected

    qtbot.waitUntil(check, timeout=TIMEOUT)


FILLS = """Object.fromEntries([...document.querySelectorAll('.graph-node')].map(node =>
    [node.id.replace('node-name-', ''), getComputedStyle(node.querySelector('.node-item-type path')).fill]))"""
SELECTED = "[...document.querySelectorAll('.graph-node.select')].map(node => node.id.replace('node-name-', ''))"
NO_MARKUP = "!window.hacked && !document.querySelector('img, i')"


def click(qtbot, view, element_id):
    """A real mouse click on the middle of an element's title, or of an edge."""
    element = f"(e => e.querySelector('.node-item-type') ?? e)(document.getElementById({json.dumps(element_id)}))"
    scroll = f"{element}.scrollIntoView({{block: 'center', inline: 'center'}})"
    evaluate(qtbot, view, f"({scroll}, window.painted = 0, {_AFTER_TWO_FRAMES})")
    wait_for(qtbot, view, "window.painted", 1)
    box = evaluate(qtbot, view, f"{element}.getBoundingClientRect()")
    middle = QPoint(round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2))
    qtbot.mouseClick(view.focusProxy(), Qt.MouseButton.LeftButton, pos=middle)


_AFTER_TWO_FRAMES = "requestAnimationFrame(() => requestAnimationFrame(() => window.painted = 1))"
