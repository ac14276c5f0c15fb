"""The relab command and terminal app."""
