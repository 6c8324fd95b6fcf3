"""Tests of variants and of pairs, and the mixed model behind them."""
