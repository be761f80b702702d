"""The use cases. They are all that a way in may call."""
