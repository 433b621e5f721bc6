"""Makes what is shipped from a finished build: the archive, the wheel and the npm package."""
