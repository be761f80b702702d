"""The guest under gVisor, whose kernel in user space stands between it and the host's."""
