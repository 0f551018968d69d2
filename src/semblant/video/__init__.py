"""Read videos with PyAV. Only the decoder's and the transcoder's child processes import it."""
