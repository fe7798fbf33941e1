"""From hits to a block of text for a prompt."""
