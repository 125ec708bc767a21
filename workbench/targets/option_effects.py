"""Which of the runtimes' options load code or write files. A file from elsewhere must not decide either.

The runtimes take keys that no catalogue lists, and a provider's key also as the end of a session's, as in
`ep.PROVIDER.backend_path`. So keys are judged by their form, and one that names a place counts unless it only reads.
"""

import json
import re

_LOADS_CODE = re.compile(
    r"(backend_path|saver_path|op_packages|(library|libray|(?<![a-z])lib|plugin)(_path)?"
    r"|config_file)$"  # AMD's names the compiler's plugins
)
_WRITES_FILES = re.compile(
    r"(path|dir|directory|folder|(?<!pro)file|file_?name|cache_?key|context_enable|debug_layout_transformation)$"
    r"|dump|profiling|op_trace|ai_analyzer"
)
_ONLY_READS = ("model_external_initializers_file_folder_path", "external_data_file")
_RECORDING_BACK_ENDS = ("saver", "ir")


def loads_code(key: str) -> bool:
    return bool(_LOADS_CODE.search(key.lower()))


def writes_files(key: str, value: str) -> bool:
    key = key.lower()
    if key.endswith("backend_type"):
        return value.lower() in _RECORDING_BACK_ENDS
    if key.endswith("load_config"):
        return _holds_such_an_option(value)
    return bool(_WRITES_FILES.search(key)) and not key.endswith(_ONLY_READS) and not loads_code(key)


def names_a_file(key: str, value: str) -> bool:
    return loads_code(key) or writes_files(key, value) or key.lower().endswith(_ONLY_READS)


def _holds_such_an_option(text: str) -> bool:
    """`text` is JSON with further options. Anything else may be the path of a file that holds them."""
    keys: list[str] = []
    try:
        json.loads(text or "{}", object_pairs_hook=lambda pairs: keys.extend(key for key, _ in pairs))
    except (ValueError, RecursionError):
        return True
    return any(loads_code(key) or _WRITES_FILES.search(key.lower()) for key in keys)
