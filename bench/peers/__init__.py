"""One estate, built by trueup, by its peers and by hand."""
