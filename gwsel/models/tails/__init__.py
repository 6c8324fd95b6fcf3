"""The distribution of a score under the null, for each family that knows its own."""
