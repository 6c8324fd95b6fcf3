"""What is done with any method: its filter and further terms, its refit, and its stability."""
