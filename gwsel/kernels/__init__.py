"""All Numba code: arrays in, arrays out. Knows nothing of files, pandas or Dask."""
