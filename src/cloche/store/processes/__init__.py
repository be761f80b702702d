"""The processes that share a store: which are alive, and what they hold."""
