"""Open WebUI's terminal server protocol: tools for its model, and the files of its side panel."""
