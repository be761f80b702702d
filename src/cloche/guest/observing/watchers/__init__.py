"""What is looked at when the user's code calls pandas, polars or duckdb. Nothing here changes or keeps a value."""
