"""From messages to reply trees: which rows are the same, their sort by thread, and their mending."""
