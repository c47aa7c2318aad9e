"""From graphs to findings: tables, camps, search, groups of claims, and audits."""
