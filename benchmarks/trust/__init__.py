"""A benchmark of trust: does a green run mean that nothing is new, and does a red run list every cause?"""
