"""The Model Context Protocol. The `mcp` package is slow to import, so routes import these modules on first use."""
