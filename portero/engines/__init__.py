"""What Portero makes of audio: where the speech is, its words, its voice, and its fingerprint."""
