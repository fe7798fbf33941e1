"""What holds for a whole store: its embedder and its policy."""

from dataclasses import astuple, dataclass, fields

from amvl.storage.database import Transaction


@dataclass(frozen=True, slots=True)
class Settings:
    generation: int
    """Raised with each change here. Scopes carry a copy, so a request sees a change for free."""
    embedder: str
    dim: int
    policy: str


_NAMES = [field.name for field in fields(Settings)]


def load(tx: Transaction) -> Settings | None:
    saved: dict[str, str] = dict(tx.rows("SELECT name, value FROM settings"))
    if "embedder" not in saved:
        return None
    return Settings(int(saved["generation"]), saved["embedder"], int(saved["dim"]), saved["policy"])


def save(tx: Transaction, settings: Settings) -> None:
    tx.run_many(
        """INSERT INTO settings (name, value) VALUES (?, ?)
        ON CONFLICT (name) DO UPDATE SET value = excluded.value""",
        zip(_NAMES, map(str, astuple(settings)), strict=True),
    )
    # A new policy may bring work forward.
    tx.rows("UPDATE scopes SET generation = ?, due_at = 0", (settings.generation,))


def next_scope_id(tx: Transaction) -> int:
    """Ids are never used twice, which tells an erased scope from its successor of the same name."""
    [(value,)] = tx.rows(
        """INSERT INTO settings (name, value) VALUES ('last_scope', '1') ON CONFLICT (name)
        DO UPDATE SET value = CAST(CAST(settings.value AS BIGINT) + 1 AS TEXT) RETURNING value"""
    )
    return int(value)
