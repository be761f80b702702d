"""What gVisor and the microVM share: an enclosure that is reached only through a relay inside it."""
