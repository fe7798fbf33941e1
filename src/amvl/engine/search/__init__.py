"""From a query to hits, within a budget. `pipeline.py` is the place to start."""
