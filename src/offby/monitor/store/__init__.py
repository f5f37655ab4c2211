"""A monitor's state on disk. docs/state.md describes the folder and its keys."""
