"""Work beside a container's cells, which its sandbox's daemon does: commands, files and watchers."""
