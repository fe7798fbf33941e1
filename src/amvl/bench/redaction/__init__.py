"""How often redaction misses a secret, and how often it takes what is none."""
