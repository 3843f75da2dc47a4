"""The file layout of each format of test suite: ours (`parity`), and those of other projects."""
