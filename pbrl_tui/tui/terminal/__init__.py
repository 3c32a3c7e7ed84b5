"""What talks to the terminal itself: the driver, multiplexers and video."""
