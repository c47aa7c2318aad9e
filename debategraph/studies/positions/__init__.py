"""Who is for a proposition, who is against it, and why."""
