"""What users do with tokfuzz, each from start to end: run, replay, bisect, repro and export."""
