"""Label lists, plots and pages made from finished runs."""
