"""Chat Completions: the interpreter as a model that any chat program can pick."""
