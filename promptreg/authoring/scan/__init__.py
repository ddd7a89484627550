"""`init --scan`: finding the prompts that a repository has, and adopting them where they are."""
