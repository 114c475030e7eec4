"""The compiled steps. Importing anything here imports Numba, so only `engine.compiled` does."""
