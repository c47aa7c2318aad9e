"""Find ADUs, and the Attack and Support relations between them."""
