"""Admission control: threads, queues and memory, each bounded and shared out among callers."""
