"""An application's tables, and the Java workers that share them."""
