"""Gemini's generateContent and Files, with code execution."""
