"""Threads as PyG graphs: the schema, the builder, stored shards and splits."""
