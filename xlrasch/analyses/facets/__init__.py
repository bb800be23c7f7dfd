"""The tables, findings and pages of the many-facet model."""
