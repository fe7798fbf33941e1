"""Store, Scope, the request path and background work."""
