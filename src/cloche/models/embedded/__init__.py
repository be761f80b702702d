"""The small model that runs on this machine when no other is set, so that the first command needs no key."""
