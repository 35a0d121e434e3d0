"""What tests share: tiny models, the literal implementation, and ways to run commands."""
