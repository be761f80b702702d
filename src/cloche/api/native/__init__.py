"""The routes that are cloche's own. They follow OpenAI's manners, and sit beside its routes at /v1."""
