"""The triggerer role: claims waits, and keeps the loops that run them healthy."""
