"""Saving and loading the state of an interpreter. After loading, a variable is right or it is named as lost."""
