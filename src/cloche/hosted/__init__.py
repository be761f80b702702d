"""The guard around other vendors' interpreters."""
