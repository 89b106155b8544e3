"""The demo: a made-up bike hire shop, scripted stand-in models, and the shop's story told through the real product."""
