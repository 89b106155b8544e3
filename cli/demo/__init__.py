"""The demo: a sample agent, scripted stand-in models and a tour of both verdicts."""
