"""What people on call need of a running monitor: its port, its page, notifications and alerts."""
