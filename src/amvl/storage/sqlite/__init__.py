"""The SQLite driver: one file in WAL mode, shared by threads and processes."""
