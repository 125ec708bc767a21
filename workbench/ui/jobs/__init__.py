"""The queue of jobs, and its panel."""
