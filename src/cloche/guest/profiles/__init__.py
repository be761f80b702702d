"""Describes one file for the model, inside a throwaway sandbox. `agent.profiles` checks and words the result."""
