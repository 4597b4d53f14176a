"""Pure functions from frames to frames: clean, match, resolve, diff. No I/O, no clock, no SQL."""
