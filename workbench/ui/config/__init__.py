"""The GenAI config tab."""
