"""Audio files and captures in; codecs, noise and packet loss as a simulated channel."""
