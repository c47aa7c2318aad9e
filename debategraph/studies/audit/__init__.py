"""Audits: a person labels a random sample, which corrects the model's shares."""
