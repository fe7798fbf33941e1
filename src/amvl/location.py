"""Where the store is when the caller does not say."""

import os
import re


def default() -> str:
    if named := os.environ.get("AMVL_STORE"):
        return named

    import platformdirs

    return str(platformdirs.user_data_path("amvl", False) / "memory.db")


def is_url(target: str) -> bool:
    """Or a mistyped one: taken for a file's name, it would put a password in messages."""
    return "://" in target or bool(re.match(r"(?i)\s*postgres(ql)?:|.*\bpassword\s*=", target))
