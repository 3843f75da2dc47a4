"""Records the replies that the quick tests replay, by running those tests against the real servers.

    python tests/record_replies.py tests/backends/libraries/test_vllm.py

Each recording that the tests use is written anew, so name whole files. The servers are installed if need be.
"""

import os
import sys

import pytest

from recorded_server import RECORD_SWITCH

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    os.environ[RECORD_SWITCH] = "1"
    sys.exit(pytest.main(sys.argv[1:]))
