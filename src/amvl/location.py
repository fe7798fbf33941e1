"""Where the store is when the caller does not say."""

import os


def default() -> str:
    if named := os.environ.get("AMVL_STORE"):
        return named

    import platformdirs

    return str(platformdirs.user_data_path("amvl", False) / "memory.db")


def is_url(target: str) -> bool:
    return "://" in target
