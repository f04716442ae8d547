"""The jobs that `fastgait` exports and the command line calls."""
