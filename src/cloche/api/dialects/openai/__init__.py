"""OpenAI's Files, Containers, Conversations and Responses APIs, at /v1."""
