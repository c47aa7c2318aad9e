"""Encoders and heads, and their saved folders."""
