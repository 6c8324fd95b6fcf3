"""Drawing alone: figures and pages, from the tables of a result."""
