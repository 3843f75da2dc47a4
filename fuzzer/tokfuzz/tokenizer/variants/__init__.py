"""Copies of a tokenizer with one setting changed."""
