"""Anthropic's Messages and Files, with the code execution tool."""
