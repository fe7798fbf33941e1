"""Summaries and facts, made from text. Nothing here touches the database."""
