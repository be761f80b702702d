"""The host's side of isolation: one interface, and a folder for each tier."""
