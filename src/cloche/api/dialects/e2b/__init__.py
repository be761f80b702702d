"""E2B: its control plane and the daemon inside a sandbox, on one URL. A sandbox is a container."""
