"""Anonymising: names, links and numbers give way to stand-ins."""
