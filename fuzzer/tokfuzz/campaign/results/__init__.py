"""Records what workers send back: findings, divergences that wait for triage, the corpus and the counts."""
