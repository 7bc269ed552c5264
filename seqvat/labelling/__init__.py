"""`seqvat label`: a person labels texts in a browser, while a model learns from the answers."""
