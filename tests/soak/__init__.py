"""Mixed load on real proxies while everything around them changes or fails."""
