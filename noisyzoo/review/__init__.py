"""`report.html`: one offline page on which a person cleans a photo set."""
