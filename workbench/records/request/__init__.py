"""What a job is asked to do: its options, and their forms as a command and as a recipe."""
