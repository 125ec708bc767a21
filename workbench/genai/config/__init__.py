"""Read, edit, check and measure a genai_config.json."""
