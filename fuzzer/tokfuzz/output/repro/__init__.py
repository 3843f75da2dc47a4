"""Writes the files of a bug report: a script that needs no tokfuzz, the text of an issue, and a fixture."""
