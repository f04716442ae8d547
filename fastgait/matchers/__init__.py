"""Ways to learn a distance between templates, in NumPy. Each method carries one."""
