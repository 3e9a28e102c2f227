"""Batched environments, and the adapter that brings Gymnasium in."""
