"""How candidates are scored and ordered. Nothing here touches the database."""
