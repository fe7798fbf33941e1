"""The demo: `diary` invents memories, `story` runs the engine, and `narration` prints."""
