"""The certificate as users hold it: its JSON, its verification, and its text and HTML."""
