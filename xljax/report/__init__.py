"""Pictures of what a model did, and the page that holds them."""
