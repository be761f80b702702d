"""The model loop and the model port."""
