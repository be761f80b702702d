"""What every tier uses to confine a process on the host: namespaces, a read-only root, cgroups and a filter."""
