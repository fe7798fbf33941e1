"""Approximate nearest-neighbour search: a tree of cells of binary sketches, and the hot tier."""
