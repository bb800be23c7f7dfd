"""Winsteps control and anchor files."""
