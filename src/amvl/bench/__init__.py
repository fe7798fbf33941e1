"""Benchmarks of the real engine. Data sets are given as paths; none ships with amvl."""
