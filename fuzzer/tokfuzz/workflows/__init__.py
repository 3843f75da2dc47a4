"""What users do with tokfuzz, each from start to end, and callable without the command line.

`run`, `check`, `conform`, `replay`, `bisect`, `repro`, `export` and `import_seeds` are the workflows. A module
such as `repro_shrink` is one step of the workflow that its name starts with.
"""
