"""Reads that do not search. None changes a value."""
