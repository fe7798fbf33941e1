"""Background work. No answer depends on it having run."""
