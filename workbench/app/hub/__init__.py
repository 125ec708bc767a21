"""Get a model from Hugging Face, when the user asks for one."""

import os

# Otherwise the hub's library makes a request of its own, and reports which tools are running here.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
