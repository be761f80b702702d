"""What the host and the guest say to each other, and agree on."""
