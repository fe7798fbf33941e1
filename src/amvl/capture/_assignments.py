"""Secrets known by the name that they are given: in env files, JSON, YAML, code and URLs."""

import re
from collections.abc import Iterator

from amvl.capture._patterns import Pattern, Span
from amvl.capture._values import is_placeholder, looks_random

_SIGNS = ("key", "token", "secret", "pass", "pwd", "auth", "credential")
_PASSWORDS = "password|passwd|passphrase|pass|pwd"
_ASSIGNMENT = Pattern(
    rf"(?i)(?:(?P<password>{_PASSWORDS})|key(?:_base)?|token|secret|auth|credentials?)(?:_?\d)?"
    r"""(?P<sign>[\\"'`*\]]{0,3}(?:: ?str(?:ing)?)?"""
    r"[ \t]{0,20}(?:=>|:=|[:=>]| is:?)\*{0,2}[ \t]{0,20}| )"
    r"""(?=(?P<quote>\\?["'`])(?P<quoted>[^\n]{1,200}?|[\w+/=.-]++)(?P=quote)"""
    r"""|["'`]?(?P<bare>[^\s"'`\\]{1,4096}+))"""
)
_NAME_BACKWARDS = Pattern(r"[\w.-]*+")
_NOT_SECRET = Pattern(
    r"(?i)(?:public|pub|publishable|primary|foreign|partition|sort|cache|idempotency|object|row|"
    r"s3|routing|dedup|issue|project|host|gpg|page|next|continuation|commit|by|com)[_. -]?"
    r"(?:key|token|pass)\d?$"
)
_TOKEN = Pattern(r"[\w+/~.%-]{11,}[\w+/~%-]=*+")
_SURELY_SECRET = Pattern(r"(?i)secret|(?:api|access|auth|private|license|bot)[_. -]?(?:key|token)")
_UUID_OR_HASH = Pattern(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{40}")
_CODE = Pattern(r"[$@]?[A-Za-z_][A-Za-z_.>-]*+(?:\d{0,3}[(\[]|[,;)}]*+$)|[(\[{|>!-]++$|[(\[{]")
_NO_VALUE = Pattern(r"(?i)(?:true|false|yes|no|null|none|nil|str|string|text|required|\d{1,3})$")
_PARAMETER = Pattern(r"[^;&]*+")
_LOOKS_BACK = 80


def assigned_secrets(text: str) -> Iterator[Span]:
    lowered = text.lower()
    if not any(sign in lowered for sign in _SIGNS):
        return
    at = 0
    while found := _ASSIGNMENT.re.search(text, at):
        start = found.start("quoted" if found["quote"] else "bare")
        length = _secret_length(found, text[max(0, found.start() - _LOOKS_BACK) : found.start()])
        if length:
            yield start, start + length
        at = start + length


def _secret_length(found: re.Match[str], before: str) -> int:
    value = found["quoted"] or found["bare"]
    named = before + found.string[found.start() : found.start("sign")]
    name = _NAME_BACKWARDS.re.findall(named[::-1])[0][::-1]
    lead = named.removesuffix(name).rpartition("\n")[2]
    if is_placeholder(value) or _NOT_SECRET.re.search(named[-24:]):
        return 0
    if found["password"] and _is_setting(name, lead, found["sign"], bool(found["quote"])):
        return len(_password(value, name, lead, found))
    token = _TOKEN.re.match(value)
    if not token or not looks_random(token[0]):
        return 0
    if _SURELY_SECRET.re.search(named[-24:]):
        return token.end()
    in_prose = found["sign"].strip() in ("", "is", "is:")
    doubtful = name.islower() and _UUID_OR_HASH.re.fullmatch(token[0]) and name.endswith("key")
    return 0 if in_prose or doubtful or token.end() < 16 else token.end()


def _is_setting(name: str, lead: str, sign: str, quoted: bool) -> bool:
    """A program's password, not one that a person tells: "the wifi password: pinecone77"."""
    sign = sign.strip()
    if sign in ("", "is", "is:"):
        return name.startswith("--") and not sign
    if sign == ">":
        return lead.endswith("<")
    if name.lower() == "pass" and not quoted:
        return False
    if not name.isalpha() or not (name.islower() or name.istitle()) or sign[0] in "\\\"'":
        return True
    after_a_word = lead.rstrip()[-1:].isalpha()
    if "=" in sign:
        return quoted or not after_a_word
    return name.islower() and not after_a_word and (quoted or not lead.strip(" \t-#"))


def _password(value: str, name: str, lead: str, found: re.Match[str]) -> str:
    """The password at the start of a value, or nothing if the value is code."""
    if not found["quote"]:
        if found["sign"] == ">":
            return value.partition("</")[0] if "</" in value else ""
        in_a_list = lead.rstrip().endswith((";", "&", "?"))
        if in_a_list:
            value = _PARAMETER.re.findall(value)[0]
        literal = in_a_list or (name.isupper() and found["sign"] == "=")
        if _CODE.re.match(value) and not (literal and value.isalpha()):
            return ""
        if value.startswith(("/", "~/")) and not looks_random(value):
            return ""
    return "" if _NO_VALUE.re.match(value) or is_placeholder(value) else value
