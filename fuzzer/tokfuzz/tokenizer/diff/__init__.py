"""Tells what differs between two tokenizers by reading their files. Nothing here runs a tokenizer.

`reading.profile_of` brings each format into one form, and `compare.compare` compares two of those part by part.
"""
