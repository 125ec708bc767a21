"""The child's end of the pipe: one JSON object a line, in each direction."""

import json
import os
import sys
from typing import Any


class Channel:
    """Takes over the process's standard input and output, because native libraries print to the latter."""

    def __init__(self) -> None:
        self._incoming = os.fdopen(os.dup(0), "rb")
        self._outgoing = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    def receive(self) -> Any:
        line = self._incoming.readline()
        if not line:
            os._exit(0)  # the parent is gone or done; native destructors can hang
        return json.loads(line)

    def send(self, kind: str, body: Any) -> None:
        self._outgoing.write(json.dumps([kind, body]).encode() + b"\n")
        self._outgoing.flush()

    def tell(self, **event: Any) -> None:
        """Report something to the parent, without waiting."""
        self.send("event", event)

    def ask(self, **question: Any) -> Any:
        """Have the parent decide something, and wait for its answer."""
        self.send("question", question)
        return self.receive()
