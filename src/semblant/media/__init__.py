"""Walk directories, read metadata, and decode pictures to upright sRGB."""
