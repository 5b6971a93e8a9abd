"""Conversations: the access rule, enrolment, PIN changes and tokens."""
