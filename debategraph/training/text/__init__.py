"""Training a language model on labels: on a table of texts, or as the stage before a graph encoder."""
