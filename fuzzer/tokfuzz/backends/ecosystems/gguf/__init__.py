"""llama.cpp on a GGUF file, called through its shared library."""
