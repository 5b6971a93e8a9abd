"""Why a recorded call ended as it did: it is run through the dialogue again."""
