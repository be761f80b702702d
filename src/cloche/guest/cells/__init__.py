"""Running one cell: the shell, tracebacks and hints."""
