"""What a job found: the records, and the words and pages made from them."""
