"""The schema, the queries on rows, and the database drivers."""
