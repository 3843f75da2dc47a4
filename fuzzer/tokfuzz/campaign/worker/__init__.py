"""The code that runs in a worker process: it compares cases, triages divergences and replays findings."""
