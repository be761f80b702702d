"""Follows values through a cell's code, after it has run. Nothing here touches the user's data."""
