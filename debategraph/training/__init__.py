"""One training loop, the objectives that it minimises, and the batches that it draws."""
