"""The plain values that every stage shares: texts, cases, outcomes, findings and reports."""
