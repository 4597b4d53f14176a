"""Frames and values on their way out: to files, to scripts and to the terminal."""
