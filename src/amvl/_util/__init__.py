"""Small helpers that know nothing of memories."""
