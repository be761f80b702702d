"""System calls and descriptors, for the host and the guest alike."""
