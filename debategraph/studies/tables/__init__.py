"""Tidy tables for R, pandas or a spreadsheet."""
