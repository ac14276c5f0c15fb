"""The run folder and the processes that fill it."""
