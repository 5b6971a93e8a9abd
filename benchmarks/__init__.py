"""The figures in docs/accuracy.md, on speakers whom nothing was trained or tuned on."""
