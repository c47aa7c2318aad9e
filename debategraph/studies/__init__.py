"""From graphs to findings, for social scientists. Each tool is a folder; what they share lies here."""
