"""The model port, and one adapter for each way of reaching a model."""
