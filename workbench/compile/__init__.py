"""A job: its request, events and report, the pipeline, staging and the queue."""
