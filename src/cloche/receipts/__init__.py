"""Issuing receipts."""
