"""The stages of a job. Each is a function of typed values, so a search or a repair can call it again."""
