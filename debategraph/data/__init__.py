"""Threads as PyG graphs: the schema, the builder, the dataset, labels and transforms."""
