"""Tests of variants, and the LD between them."""
