"""Under gVisor or in a virtual machine: the process that supervises the interpreter on the host's behalf."""
