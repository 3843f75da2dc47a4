"""The program that runs one backend in a process of its own.

A host also starts in environments that hold nothing but the library under test. So it may import only the standard
library, and those modules of tokfuzz that need nothing more.
"""
