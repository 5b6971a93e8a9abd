"""Speech to digits: `whisper` encodes, `recogniser` gives phones, and `search` finds words."""
