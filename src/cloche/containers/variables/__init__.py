"""A container's variables: their snapshots, and which of them are lost."""
