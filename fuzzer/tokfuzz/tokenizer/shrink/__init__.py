"""Cuts a tokenizer down to what a bug needs."""
