"""Files in. `sources` opens them, `formats` picks a reader, and `running` stores what it finds."""

from amvl.importers.found import ImportReport, Skip
from amvl.importers.running import import_file

__all__ = ["ImportReport", "Skip", "import_file"]
