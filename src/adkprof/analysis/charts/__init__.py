"""The figures behind the charts of the HTML report."""
