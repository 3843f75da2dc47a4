"""The program that runs one backend. It and the adapters import only the standard library and each other, so
that they also start in an environment that holds nothing but the library under test."""
