"""SIP. pjsua2 runs in `worker` processes that hold no keys and no store, and only move media."""
