"""Answers to "what is this?" and "why?". Nothing here writes."""
