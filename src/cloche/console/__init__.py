"""The console: a page that uses the public API and nothing else. `static/` is served as it is, with no build."""
