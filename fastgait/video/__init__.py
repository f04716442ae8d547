"""A stream of frames to tracks of masks. Opens no files."""
