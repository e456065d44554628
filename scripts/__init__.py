"""Scripts that generate the reference pages. `make docs` runs them."""
