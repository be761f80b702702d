"""LibreChat's Code API."""
