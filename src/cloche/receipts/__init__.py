"""Issuing receipts, and checking one against what is stored."""
