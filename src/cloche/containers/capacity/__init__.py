"""Shares out the machine's CPUs and memory, and meters their use."""
