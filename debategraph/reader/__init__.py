"""Text in; ADUs, relations, stances and features out, from one pass a comment."""
