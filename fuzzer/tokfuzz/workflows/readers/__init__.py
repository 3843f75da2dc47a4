"""Readers of the files that users bring: their own prompts, and test suites in our format or in others."""
