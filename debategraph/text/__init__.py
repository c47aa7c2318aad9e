"""From text to sentences, quotations and token states."""
