"""The engine that draws cases from Hypothesis strategies."""
