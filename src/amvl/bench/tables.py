"""A table of figures, as aligned text."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    title: str
    columns: dict[str, dict[str, str]]
    """Under each heading, the cell for each row's label."""

    def lines(self) -> list[str]:
        labels = list(dict.fromkeys(label for own in self.columns.values() for label in own))
        indent = max(map(len, [self.title, *labels]))
        lines = [label.ljust(indent) for label in (self.title, *labels)]
        for heading, column in self.columns.items():
            cells = [heading, *(column.get(label, "") for label in labels)]
            width = max(8, *map(len, cells)) + 2
            lines = [line + cell.rjust(width) for line, cell in zip(lines, cells, strict=True)]
        return [line.rstrip() for line in lines]
