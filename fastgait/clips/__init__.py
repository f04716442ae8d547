"""A path, an array or a stream to `Walk`s. Researchers and engineers both start here."""
