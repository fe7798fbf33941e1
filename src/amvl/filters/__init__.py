"""Filters on metadata and time. Nothing here touches the database."""
