"""Values that are plainly credentials, and so count as sensitive with no setting."""

import re
from typing import Any

import orjson

from webhook.fields.document import ABSENT
from webhook.fields.paths import Path, is_field, is_keyed, key_of, name_of

# Text that has none of these holds no credential, which spares most values the search.
_HINTS = ("pass", "pwd", "token", "secret", "key", "credential", "@")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These two match a name's words, in lower case and each followed by a space.
_CREDENTIAL = re.compile(
    r"(?:password|passwd|passphrase|secret|token|credential)s? | pwd "
    r"|(?<!proxy )\b(?:db|smtp|pg|sql|admin|user|root)?pass "
    r"|(?:api|access|private|secret|encryption|signing|license) ?keys? "
)
_ONLY_ABOUT_ONE = re.compile(
    r"\b(?:file|path|dir|name|ref|id|url|uri|endpoint|type|ttl|length|header|namespace|enabled|policy|store|provider"
    r"|timeout|lifetime|expiry|expiration|seconds|arn|audience|issuer|method|mode|selector)s? $"
)
_NAMES_A_SECRET = re.compile(r"\b(?:existing|pull|tls|ca|password|credentials) secrets? $|\bingress .* secret $")
# Every value in a map with such a name is one.
_SEVERAL = re.compile(r"(?i)(?:passwords|tokens|credentials|secrets|api_?keys)$")
# A value that stands for another, or that switches something on or off.
_NO_LITERAL = re.compile(r"\$[({].*[)}]|\$[A-Z_]+|\{\{.*\}\}|<.*>|(?i:true|false|null|none|yes|no|on|off)|[{\[]?[}\]]?")
_IN_URL = re.compile(r"://[^/\s:@]{0,200}:([^/\s@]{1,500})@|(?<![\w.-])[\w.-]{1,100}+:([^/\s@]{1,500})@(?:tcp|unix)\(")
# The ways in which files and command lines give a name its value. Each starts only where a name does.
_NAME = r"(?<![\w.-])([\w.-]{3,100}+)"
_VALUE = r"""(?=(\{\{.{0,200}?\}\}|"[^"\n]{1,200}|'[^'\n]{1,200}|[^\s"',;&]{1,200}))"""
_SETTINGS = [
    re.compile(pattern)
    for pattern in (
        # password=x, "apiKey": "x", tokens: ["x"]
        _NAME + r"""["']?[ \t]{0,80}+(?:=|:(?=[ \t"'\[]))[ \t]{0,80}+\[?""" + _VALUE,
        # A value or a list's item that stands alone on the next line.
        _NAME + r""":[ \t|>+-]{0,10}+\r?\n[ \t]{1,80}+(?:- )?([^\s:]{1,200}+)\r?(?:\n|$)""",
        # name: PASSWORD, value: x
        r"""\bname["']?: ?["']?""" + _NAME + r"""["']?,?\s{0,80}+["']?value["']?: ?""" + _VALUE,
        r"(?<!\S)--([\w-]{3,100}+)[ \t]+(?=([^\s-]\S{0,200}))",
        r"<([\w.-]{3,100}+)>([^<\s]{1,200})",
    )
]


def holds_credential(path: Path, *values: Any) -> bool:
    """Tell whether a value at this path is, or has in it, a literal credential or a URL with a password."""
    present = [value for value in values if value is not ABSENT]
    text = orjson.dumps([path[-3:], present]).decode().lower()
    return any(hint in text for hint in _HINTS) and any(_is_in(_name_at(path), value) for value in present)


def _name_at(path: Path) -> str:
    """Return the variable or key under which a value stands."""
    if path[-1:] == ("f:value",) and len(path) > 1:
        return str(key_of(path[-2]).get("name", "")) if is_keyed(path[-2]) else name_of(path[-2])
    *_, parent, name = "", "", *(name_of(step) for step in path if is_field(step))
    return _within(parent, name)


def _within(parent: str, key: str) -> str:
    return f"{parent}.{key}" if _SEVERAL.search(parent) and key not in ("key", "kind", "apiVersion") else key


def _is_in(name: str, value: Any) -> bool:
    if isinstance(value, dict):
        variable = str(value.get("name", value.get("key", name)))
        return any(_is_in(variable if key == "value" else _within(name, key), child) for key, child in value.items())
    if isinstance(value, list):
        # As one line, a command's flags stand beside their values.
        line = " ".join(item for item in value if isinstance(item, str))
        return _is_in_text(line) or any(_is_in(name, item) for item in value)
    if isinstance(value, str):
        return _is_named_literal(name, value) or _is_in_text(value)
    return type(value) is int and _is_named_literal(name, str(value))


def _is_in_text(text: str) -> bool:
    if any(not _NO_LITERAL.fullmatch("".join(found)) for found in _IN_URL.findall(text)):
        return True
    return any(_is_named_literal(name, value.lstrip("\"'")) for form in _SETTINGS for name, value in form.findall(text))


def _is_named_literal(name: str, value: str) -> bool:
    lowered = name.lower()
    if not any(hint in lowered for hint in _HINTS) or _NO_LITERAL.fullmatch(value):
        return False
    words = "".join(word.lower() + " " for word in _WORD.findall(name[-200:]))
    # A number is a count, as in MAX_TOKENS, unless it is called a password.
    is_count = value.isdigit() and len(value) < 10 and "pass" not in lowered
    is_reference = _ONLY_ABOUT_ONE.search(words) or (_NAMES_A_SECRET.search(words) and not name.isupper())
    return bool(_CREDENTIAL.search(words)) and not (is_count or is_reference)
