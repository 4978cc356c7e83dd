"""The rating page: one offline HTML file on which a person rates a sample."""
