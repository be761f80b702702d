"""The guest in a QEMU microVM: its own kernel, a read-only image of the runtime, and no network device."""
