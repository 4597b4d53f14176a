"""From files to staged rows, and from staged rows to what the core takes."""
