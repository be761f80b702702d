"""The HTTP server. `native` has our own routes, and `dialects` a folder for each vendor's; both are built from `kit`.

A route only translates, and calls `engine`. One that does no long work is a plain `def`, which runs in a thread.
"""
