"""The model loop, conversations, and what the model is told."""
