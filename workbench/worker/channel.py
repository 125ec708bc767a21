"""The child's end of the pipe: one message a line, in each direction."""

import os
import sys
from typing import Any

from workbench.worker.messages.task import END_OF_LOG, encode_message, parse_message


class Channel:
    """Takes over the process's standard input and output, because native libraries print to the latter."""

    def __init__(self) -> None:
        self._incoming = os.fdopen(os.dup(0), "rb")
        self._outgoing = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    def receive(self) -> tuple[str, Any]:
        message = parse_message(self._incoming.readline())
        if message is None:
            os._exit(0)  # the parent is gone or done; native destructors can hang
        return message

    def send(self, kind: str, body: object) -> None:
        self._outgoing.write(encode_message(kind, body))
        self._outgoing.flush()

    def end_log(self) -> None:
        sys.stderr.flush()
        os.write(2, END_OF_LOG)

    def tell(self, event: object) -> None:
        """Report something to the parent, without waiting."""
        self.send("event", event)

    def ask(self, question: object) -> Any:
        """Have the parent decide something, and wait for its answer."""
        self.send("question", question)
        return self.receive()[1]
