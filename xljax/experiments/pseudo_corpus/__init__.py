"""Word vectors that are trained again on machine-translated text, and what they are compared with."""
