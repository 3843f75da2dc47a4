"""Runs a user's own prompts through the reference and each candidate, and names every record that changes.

`run` sets an audit up. Its `coordinator` hands `stretches` of the files to the workers of a campaign's pool. A `worker`
does the `comparison` of each record, and the campaign's filter, triage and recorder turn the changes into findings.
"""
