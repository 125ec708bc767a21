"""Sizes past which input is refused. docs/limits.md states them for users."""

MAX_NODES = 500_000
MAX_DRAWN_NODES = 20_000
MAX_SUBGRAPH_DEPTH = 16
MAX_FOLDER_ENTRIES = 20_000
MAX_FOLDER_DEPTH = 4
MAX_TEXT_BYTES = 4 * 2**20
MAX_JSON_DEPTH = 64
MAX_DIMENSION = 2**31 - 1
