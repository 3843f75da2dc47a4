"""One module for each kind of file that a tokenizer is made of."""
