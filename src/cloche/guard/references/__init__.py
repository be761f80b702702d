"""Finds the references in a draft, and puts their values in their places."""
