"""HDF5 files: the feature cache and the enrolment gallery."""
