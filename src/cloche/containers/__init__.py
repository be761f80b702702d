"""The life of a container: executions, files, snapshots, admission and metering."""
