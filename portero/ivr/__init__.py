"""One call in real time.

`turns` plays the prompts and makes whole answers of a line's audio and keys. `call` passes those
to a conversation, and its questions back. The kinds of line are in `lines`.
"""
