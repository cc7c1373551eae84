"""Tables of metrics in; statistics, charts and pages out."""
