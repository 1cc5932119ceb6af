"""Which runs are due, computing them, and comparing or reproducing them."""
