"""The many-facet Rasch model (Linacre, 1989), by joint maximum likelihood."""
