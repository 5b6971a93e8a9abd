"""Every duration that decides whose turn it is, in seconds."""

from portero.codecs.audio import FRAME_TIME, Seconds

# Waiting for an answer.
NO_INPUT: Seconds = 6  # long enough to find a card; then the question is asked again
BETWEEN_KEYS: Seconds = 4  # a pause this long ends an entry
LONGEST_NOISE: Seconds = 20  # sounds that are not speech may hold a question open no longer
LONGEST_UTTERANCE: Seconds = 24  # the recogniser takes 30 s
LONGEST_CALL: Seconds = 600  # frees a line that nobody has hung up

# The start of speech.
ONSET: Seconds = 0.08  # of unbroken sound; a click is shorter
RESUMING: Seconds = 0.04  # of sound ends a pause within an utterance
LEAD_IN: Seconds = 0.4  # kept from before the onset, where faint consonants are
BARGE_IN: Seconds = 0.3  # how often a sound over a prompt is checked for speech
BARGE_IN_HEARD: Seconds = 2  # how much of it each check hears
ALREADY_TALKING: Seconds = 0.16  # what starts so soon was going on before the question

# The end of speech.
RECOGNISE_AFTER: Seconds = 0.2  # of silence; the engines then work while the rest of it passes
RECOGNISE_LATE: Seconds = 0.44  # the same if a digit seems to be missing
RECOGNISE_LAST: Seconds = 1  # the same if several do
BRIEF_CONFIRMATION: Seconds = 0.04  # more silence after a whole number; the engines take as long
CONFIRMATION: Seconds = 0.1  # the same if it may end in the faint start of "six"
LONG_CONFIRMATION: Seconds = 0.5  # the same if its first digits may be no part of it
PAUSE_IN_KNOWN_LENGTH: Seconds = 2.5  # the longest pause while digits are known to be missing
PAUSE_IN_NUMBER: Seconds = 1.5  # of unknown length: people pause between groups
PAUSE_IN_NAME: Seconds = 0.9  # a name is said in one breath
PAUSE_IN_EITHER: Seconds = 1.3  # between the two
SHORTEST_DIGIT: Seconds = 0.1  # of sound; less cannot be a whole number
BRISK_DIGIT: Seconds = 0.22  # of sound, until the caller's own pace is known
FIRST_CHECK_IN_NOISE: Seconds = 4  # where the line never falls silent, a PIN has taken so long
CHECK_IN_NOISE: Seconds = 1  # after that; each check costs a run of the recogniser
CHECK_AFTER_PAUSE: Seconds = 2  # a line that has just been silent will be so again
NO_PHONES: Seconds = 0.6  # since the caller's last began; stands for silence in such noise
FAINTER: Seconds = 0.8  # of nothing but sound far below the caller's brings a check forward
FAINTER_IN_TALK: Seconds = 0.5  # the same, where another voice has been heard
OTHER_TALK: Seconds = 0.5  # of sound before a louder voice comes shows that there is another
KEPT_OF_TALK: Seconds = 3  # of talk with no number in it, in case an answer is beginning there

# Speech that runs on after a PIN, from the start of the next question.
TRAILING: Seconds = 1  # nobody has understood the question so soon
BEFORE_DIGITS: Seconds = 2  # nor heard a random digit

# Prompts and keys.
AFTER_BARGE_IN: Seconds = 0.4  # so that the next prompt does not sound like the rest of the last
PLAY_OUT: Seconds = 0.3  # for the other end's jitter buffer, before the line is dropped
TRAILING_HASH: Seconds = 2  # many end every entry with #, which must not answer the next question
KEY_BURST: Seconds = 1  # one press may come as an event, a tone and INFO, this far apart
EVEN_PAUSE: Seconds = 0.12  # longer than any check of an account, so it hides how long that took


def in_frames(seconds: Seconds) -> int:
    return round(seconds / FRAME_TIME)
