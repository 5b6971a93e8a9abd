"""What Portero makes of audio.

Words: `whisper` → `recogniser` → `search`, and `names`. Voices: `campp` and `supervector` →
`voices`, against a `cohort` → `fusion` → `decision`. Freshness: `replay`.
"""
