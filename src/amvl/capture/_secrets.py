"""Finding secrets in text: by their own shape, or by the place that they stand in.

Looking random is never enough, since commit hashes, UUIDs and order numbers do too. Every pattern
starts at a literal or at the start of a word, and never backtracks far, so time is linear.
"""

from collections.abc import Iterator

from amvl.capture._assignments import assigned_secrets
from amvl.capture._patterns import Pattern, Span, replaced
from amvl.capture._values import is_placeholder, looks_random

MARKER = "[redacted]"

_PREFIXED = (
    r"(?:sk|pplx|xai|nvapi|csk|tvly)-[\w-]{20,}+",
    r"(?:pa|m0)-[\w-]{40,}+|(?:fc|key)-[0-9a-f]{32}\b|re_\w{8}_\w{24}\b|secret_[A-Za-z0-9]{43}\b",
    r"(?:sk|rk|gsk|hf|r8|fw|pcsk|jina|lsv2|tgp_v1|whsec|npm|sbp|sb_secret|ntn)_[\w-]{24,}+",
    r"(?:gh[pousr]|github_pat|do[por]_v1|shp(?:at|ss|ca|pa)|lin_api|sntry[su]|glsa|glc)_[\w+/=]{20,}+",
    r"(?:dckr_pat|rubygems|figd|nfp|pscale_(?:tkn|pw)|amvl)_[\w-]{20,}+",
    r"(?:gl(?:pat|rt|dt|ptt|cbt)|xox[abcdeprs]|xapp|GOCSPX|PMAK|tskey|xkeysib|pypi)-[\w.-]{19,}[\w-]",
    r"(?:AKIA|ASIA|ABIA)[A-Z0-9]{16}\b",
    r"AIza[\w-]{30,}+",
    r"(?:ya29\.|1//0|hv[sb]\.|dp\.(?:pt|st)\.)[\w.-]{30,}[\w-]",
    r"SG\.[\w-]{16,32}\.[\w-]{30,}+",
    r"(?:dapi|SK)[0-9a-f]{32}\b",
    r"ATATT3[\w=-]{40,}+",
    r"AGE-SECRET-KEY-1[A-Z0-9]{50,}+",
    r"eyJ[\w-]{8,2000}+\.[\w-]{8,}+(?:\.[\w-]++){0,3}",  # JWT
    r"(?:bot)?\d{8,10}:AA[\w-]{30,}+",  # Telegram
    r"[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}+",  # Discord
)
_UNBROKEN = Pattern(r"(?![xX]{4})(?:[a-z0-9]{30}|[A-Z0-9]{20})")
_LONG_WORD = Pattern(r"[\w.:/+=%\\-]{20,}+")
_TOKEN = Pattern(rf"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%[0-9A-F]{{2}}))(?:{'|'.join(_PREFIXED)})")

_KEY_LINE = r"(?:[\w+/=]{16,}+|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,100}+)"
_KEY_BREAK = r"""(?:[\s"'>,#]|\\++[nr]?|\+(?=\s))*+"""
_PRIVATE_KEY = Pattern(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_KEY_BREAK}{_KEY_LINE})++"
    rf"(?:(?:{_KEY_BREAK}[\w+/=]{{1,15}}+){{0,2}}{_KEY_BREAK}-----END [A-Z0-9 ]{{1,40}}-----)?"
)
_KEY_WITHOUT_ITS_START = Pattern(
    r"(?m)^(?:[A-Za-z0-9+/]{60,76}+\r?\n){1,100}+(?:[\w+/=]{1,76}+\r?\n){0,2}"
    r"-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
)
_IN_PLACE = (
    ("://", Pattern(r"://[^\s:/\"'<>]{0,200}+:(?!\d{1,5}[/?])([^\s\"'<>`]{1,200})@(?=[\w\[$<{])")),
    (
        "hooks",
        Pattern(r"(?:hooks\.slack\.com/\w{1,20}|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,}+)"),
    ),
    ("curl", Pattern(r" (?:-u|--user)[ =]?[\"']?[^\s:\"']{1,100}+:([^\s\"']++)")),
    ("mysql", Pattern(r"mysql(?:dump|admin)? [^\n]{0,120}?(?<= )-p[\"']?([^\s\"']{4,}+)")),
    (
        "uthorization",
        Pattern(
            r"(?i)authorization[\"'\]\\]{0,3}\s{0,4}[:=,]\s{0,4}[\"'\\]{0,2}"
            r"(?:basic|token|bot|key|apikey) ([\w+/=.-]{8,}+)"
        ),
    ),
)
_AFTER_SCHEME = Pattern(r"(?:[Bb]earer |[?&]sig=|-Signature=)([\w.~+/=%-]{15,}[\w=])")


def redact(text: str) -> str:
    """The text with a marker in the place of each secret."""
    return replaced(text, _secrets(text), MARKER)


def _secrets(text: str) -> Iterator[Span]:
    for word in _LONG_WORD.re.finditer(text):
        for token in _TOKEN.re.finditer(text, *word.span()):
            if looks_random(token[0]) or _UNBROKEN.re.search(token[0]):
                yield token.span()
    if "PRIVATE KEY" in text:
        for pattern in (_PRIVATE_KEY, _KEY_WITHOUT_ITS_START):
            yield from (key.span() for key in pattern.re.finditer(text))
    for sign, pattern in _IN_PLACE:
        if sign in text:
            found = pattern.re.finditer(text)
            yield from (secret.span(1) for secret in found if not is_placeholder(secret[1]))
    if "earer " in text or "sig=" in text or "-Signature=" in text:
        yield from (t.span(1) for t in _AFTER_SCHEME.re.finditer(text) if looks_random(t[1]))
    yield from assigned_secrets(text)
