"""What a job is asked to do, and what it found."""
