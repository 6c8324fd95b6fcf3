"""Results, and the files that hold them."""
