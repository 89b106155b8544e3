"""Production conversations: taking them in from any source, redacting them, and what they cost."""
