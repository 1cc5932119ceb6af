"""An off-site team's work: the directory of banks, their reviews, and the report back."""
