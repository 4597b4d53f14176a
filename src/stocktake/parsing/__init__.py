"""Text to values, a column at a time. A result depends only on the one text and the convention given."""
