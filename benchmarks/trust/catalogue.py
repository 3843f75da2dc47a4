"""All planted bugs and all trials, by name."""

from .bugs import caches, chat, decoding, dropped, errors, respelled, segments, sizes, splits
from .planting import Bug, Trial
from .stacks import STACKS

STACK = "stack"
MODULES = {
    module.__name__.rpartition(".")[2]: module
    for module in (dropped, respelled, errors, splits, sizes, caches, decoding, segments, chat)
}
PAIR_KINDS = list(MODULES)

BUGS = {bug.name: bug for module in MODULES.values() for bug in vars(module).values() if isinstance(bug, Bug)}

_pairs = [
    Trial(f"{kind}-{number}", kind, pair.tokenizer, (pair.first, pair.second))
    for kind, module in MODULES.items()
    for number, pair in enumerate(module.PAIRS, 1)
]
_stacks = [Trial(f"{STACK}-{number}", STACK, *stack) for number, stack in enumerate(STACKS, 1)]
TRIALS = {trial.name: trial for trial in _pairs + _stacks}
