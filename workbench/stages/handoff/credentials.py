"""Recognise a credential in a JSON config, by its key or by the form of its value."""

import re

_MODEL_TEXT = re.compile(
    r"(bos|eos|unk|sep|pad|cls|mask)_token|\w*special_tokens|added_tokens\w*|chat_template|"
    r"id2_?label|label2_?id|label_names"
)
"""Tokens and class names can be any word, "password" included."""
_SECRET_KEY = re.compile(
    r"passw(or)?d|passphrase|passcode|secret|credential|(api|access|private|licen[cs]e)_?key|(^|_)(pwd|pin)$"
)
_SECRET_KEY_FOR_TEXT = re.compile(
    r"token(?!i[sz])|(^|_)(keys?|pass)[_\d]*$|(^|_)(auth|authorization|bearer|cookies?|dsn|webhook)(_|$)"
)
"""Models use these words too, for numbers and special tokens."""
_SETTING = re.compile(r"_(type|class|file|filename|position|strategy|mode|method)$")
_SPECIAL_TOKEN = re.compile(r"\W{0,4}([<\[].*[>\]]\W{0,4})?")
_SECRET_VALUE = re.compile(
    r"://([^/\s@]{1,200}|[^/\s:]{0,200}:\S{1,200})@|"  # a URL with a login
    r"(?i:(password|pwd|secret|token|key|sig|signature)=\S)|"  # a query or a connection string
    r"\b(hf_|sk[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ)[\w-]{16}|\bBearer \S|PRIVATE KEY"
)


def holds_credential(key: str, value: object) -> bool:
    """At any depth. A key applies to everything below it, as in {"api_keys": {"openai": ...}}."""
    pending: list[tuple[tuple[str, ...], object]] = [((_snake_case(key),), value)]
    while pending:
        keys, item = pending.pop()
        if _MODEL_TEXT.fullmatch(keys[-1]):
            continue
        if isinstance(item, dict):
            pending += [((*keys, _snake_case(inner)), each) for inner, each in item.items() if inner != "__type"]
        elif isinstance(item, list):
            pending += [(keys, each) for each in item]
        elif _is_credential(keys, item):
            return True
    return False


def _is_credential(keys: tuple[str, ...], value: object) -> bool:
    if value is None or value == "" or isinstance(value, bool):
        return False
    if any(map(_SECRET_KEY.search, keys)):
        return True
    if not isinstance(value, str) or _SPECIAL_TOKEN.fullmatch(value):
        return False
    is_named = any(_SECRET_KEY_FOR_TEXT.search(key) and not _SETTING.search(key) for key in keys)
    return is_named or _SECRET_VALUE.search(value) is not None


def _snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])|\W+", "_", key).lower()
