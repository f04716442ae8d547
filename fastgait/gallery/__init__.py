"""The engineer's work: enrol, identify, calibrate and forget."""
