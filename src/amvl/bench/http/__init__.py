"""A server in a process of its own, and the benchmarks that put load on it."""
