"""A walk to templates. `registry` lists the methods; each of the other files computes some."""
