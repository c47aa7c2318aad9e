"""Fast forms of the transformers: in 8-bit integers for reading, and packed for training."""
