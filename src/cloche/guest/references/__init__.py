"""Gives the references in an answer their values, without changing anything in the container."""
