"""Azure Container Apps dynamic sessions. A session is a container, found by its identifier."""
