"""Mistral's Agents, Conversations and Files, with the code interpreter."""
