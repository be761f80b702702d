"""The words that every layer shares, as types. No I/O beyond reading settings, no vendor and no web framework."""
