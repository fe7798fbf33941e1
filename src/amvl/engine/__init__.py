"""What `Store` and `Scope` do: searching, reading, writing and background work."""
