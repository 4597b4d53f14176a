"""Carries out jobs: reads what the core needs from sources and the store, and commits its plans."""
