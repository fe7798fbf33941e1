"""Summaries and facts, as durable jobs that run off the request path and change no original."""
