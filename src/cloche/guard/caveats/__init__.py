"""Flawed steps that an answer rests on: what the guest observed, and what the host knows of the uploads."""
