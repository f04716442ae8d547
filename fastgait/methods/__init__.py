"""One file a method. `method` defines what they are, and `registry` lists them."""
