"""Intel's NPUs, through OpenVINO."""
