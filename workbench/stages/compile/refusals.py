"""Say what to do when the compiler refuses a whole model, or crashes on it."""

import re

import onnx_ir as ir

from workbench.base.errors import FileError, WorkbenchError

_TOO_NEW = "Export it for an older opset, such as 21, and an older IR version, such as 10."
_ADVICE = {
    "is not a registered function/op": "Custom operators cannot be compiled. Export the model with standard ones.",
    "Unsupported model IR version": _TOO_NEW,
    "_ORT_MEM_ADDR_": (
        "This old runtime cannot write a branch, or a node kept on the CPU, that holds a weight of 128 bytes or more. "
        "Use the provider's plugin, with ONNX Runtime 1.28 or later."
    ),
    "This is an invalid model": "Export it again; onnx.checker.check_model shows when it is valid.",
}
_OTHERWISE = "Check the dimensions, and that the model runs on the CPU with them. The log has the details."
_NO_KERNEL = re.compile(r"Could not find an implementation for (?!EPContext)(\w+)\(\d+\) node with name '([^']*)'")


class CompilerFailed(WorkbenchError):
    """It crashed or refused without a cause that the user can act on, so a repair may help."""

    def __init__(self, message: str, advice: str, words: str) -> None:
        super().__init__(message, advice, see_log=True)
        self.words = words
        """The cause alone."""


def runtime_words(message: str) -> str:
    """The runtime's error without its status code, partition name and C++ source position."""
    message = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", message.strip())
    message = re.sub(
        r"Non-zero status code returned while running \S+Provider\S* node\..*?Status Message: ", "", message
    )
    message = _NO_KERNEL.sub(r"The node \2 is left to the CPU, which has no \1 for its types or opset.", message)
    return re.sub(r"\S+\.(cc|h):\d+ [^\n]*?\)( const)?( \[[^\]]*\])? ", "", message)[:1000]


def failure_to_start(log: str) -> WorkbenchError | None:
    """When a provider cannot start, the runtime only logs it, and leaves every node on the CPU."""
    failure = re.search(r"GetCapability\(\) for (\w+) failed with error: (.*)", log)
    if failure is None:
        return None
    return WorkbenchError(
        f"Nothing was placed, because {failure[1]} failed: {runtime_words(failure[2]).rstrip('.')}.",
        "Check the provider options. To see whether the provider works at all, run: workbench targets test",
    )


def refusal(words: str, model: ir.Model) -> WorkbenchError:
    """`words` are the runtime's."""
    if re.search(r"Failed to (write|open) context cache file", words):
        return FileError(
            "Cannot write the context binary: the disk is full, or takes no file of that size.",
            "Free some space, or choose a folder on another disk.",
        )
    if newest := re.search(r"support for domain (\S+) is till opset (\d+)", words):
        used = model.opset_imports.get("" if newest[1] == "ai.onnx" else newest[1])
        return WorkbenchError(
            f"The model uses {newest[1]} opset {used}; the runtime reads up to {newest[2]}.", _TOO_NEW
        )
    advice = next((advice for sign, advice in _ADVICE.items() if sign in words), None)
    message = f"The compiler refused the model: {words}"
    return WorkbenchError(message, advice) if advice else CompilerFailed(message, _OTHERWISE, words)


def crash(error: WorkbenchError, known_cause: str) -> WorkbenchError:
    if known_cause:
        return WorkbenchError(error.message, known_cause)
    return CompilerFailed(error.message, error.advice, "it crashes") if error.see_log else error
