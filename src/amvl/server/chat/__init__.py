"""`POST /v1/chat/completions`: a proxy to an OpenAI-compatible service that adds memory."""
