"""Runs a campaign. `run` sets it up, and the `coordinator` hands `units` of work to workers in `pools`.

`planning` chooses what to search next, `worker` does the units, and `results` records what they bring back.
"""
