"""The planted bugs, with one module for each symptom. They are mistakes on purpose, and model-labelled.

Each module ends with its pairs. A docstring says how a real implementation comes to make the mistake.
"""
