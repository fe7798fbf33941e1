"""Measures an embedder that is not built in, at the first search that uses it, once for a store."""

import time
from contextlib import suppress
from functools import partial

from amvl.engine.state import Config, Engine, saved_settings
from amvl.errors import EmbeddingError, StorageError
from amvl.models import calibration
from amvl.models.calibration import Calibration
from amvl.storage import settings

_RETRY_SECONDS = 60.0


def calibrate(engine: Engine, config: Config) -> Calibration | None:
    """None if the caller gives every vector, or the embedder fails. Searches go on without it."""
    vectoriser = config.vectoriser
    if (known := vectoriser.calibration) or time.monotonic() < vectoriser.calibrate_after:
        return known
    if vectoriser.used:
        vectoriser.calibrate_after = time.monotonic() + _RETRY_SECONDS
        with engine.database.read() as tx:
            saved = settings.get(tx, settings.CALIBRATION)
            config.confirm(saved_settings(tx).generation)
        with suppress(EmbeddingError, StorageError):
            vectoriser.measured = (
                Calibration.from_json(saved) if saved else _measure(engine, config)
            )
    return vectoriser.measured


def _measure(engine: Engine, config: Config) -> Calibration:
    embed = config.vectoriser.embed
    measured = calibration.measure(embed, partial(embed, query=True))
    # If the store is busy or read-only, the next handle measures again.
    with suppress(StorageError), engine.database.write(durable=False, wait=False) as tx:
        if saved_settings(tx).generation == config.saved.generation:
            settings.put(tx, settings.CALIBRATION, measured.to_json())
    return measured
