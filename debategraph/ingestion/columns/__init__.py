"""Which column holds which field of a message, and the values that people and programs write there."""
