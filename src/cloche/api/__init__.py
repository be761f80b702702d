"""The HTTP server, with one folder for each dialect."""
