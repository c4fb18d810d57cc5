"""The public functions. `maskconv` re-exports them."""
