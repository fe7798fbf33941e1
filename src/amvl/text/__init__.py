"""Terms, passages, dates and token counts. Nothing here touches the database."""
