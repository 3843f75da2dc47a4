"""Runs SGLang's own HTTP server, tokenizer manager and chat code on a machine without a GPU.

SGLang has no such mode. So this program starts no scheduler and no detokenizer process, which /tokenize and
/detokenize do not use, and stubs the package of GPU kernels. It takes SGLang's flags, and runs in SGLang's environment.
"""

import sys
from importlib.machinery import ModuleSpec
from unittest.mock import AsyncMock, MagicMock

_SCHEDULER_INFO = dict.fromkeys(["max_total_num_tokens", "max_req_len", "max_req_input_len"], 8192)


class StubbedKernels:
    """An import hook that gives a stub for `sgl_kernel` and every module in it."""

    def find_spec(self, name, *_):
        return ModuleSpec(name, self, is_package=True) if name.partition(".")[0] == "sgl_kernel" else None

    def create_module(self, spec):
        return MagicMock(__name__=spec.name, __path__=[])

    def exec_module(self, module):
        pass


def main():
    sys.meta_path.append(StubbedKernels())
    from sglang.srt.entrypoints import engine, http_server
    from sglang.srt.server_args import prepare_server_args

    no_scheduler = engine.SchedulerInitResult(scheduler_infos=[_SCHEDULER_INFO])
    engine.Engine._launch_scheduler_processes = MagicMock(return_value=(no_scheduler, []))
    engine.Engine._launch_detokenizer_subprocesses = MagicMock(return_value=([], []))
    engine.Engine._set_startup_time = MagicMock()
    engine.TokenizerManager.get_internal_state = AsyncMock(return_value=[])
    http_server._freeze_gc_after_server_warmup = MagicMock()
    http_server.launch_server(prepare_server_args([*sys.argv[1:], "--device", "cpu", "--skip-server-warmup"]))


if __name__ == "__main__":
    main()
