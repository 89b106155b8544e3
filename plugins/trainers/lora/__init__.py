"""LoRA on the server's own machine. Only `fitting` needs the `lora` extra, and only `process` imports it."""
